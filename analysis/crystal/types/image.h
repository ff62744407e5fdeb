#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/symbols/modules.h"

namespace biopsy::crystal {

// A copy of an executable's code and data, at the addresses that its file gives them, so that one
// that runs and one on disk are read alike.
class Image {
 public:
  struct Segment {
    uint64_t address = 0;
    std::string bytes;
    bool writable = false;
    bool executable = false;
  };

  // `file` has the module's symbols, and may be null. It must outlive this.
  Image(const Memory& memory, const Module& module, const ElfFile* file);
  explicit Image(const ElfFile& file);

  Processor processor() const { return processor_; }
  const ElfFile* file() const { return file_; }
  const std::vector<Segment>& segments() const { return segments_; }

  // What loading added to every address, those in data included.
  uint64_t bias() const { return bias_; }

  const Segment* segment_at(uint64_t address) const;

  // Up to the end of the segment; empty outside any.
  std::string_view bytes_at(uint64_t address) const;

  template <typename T>
  std::optional<T> read(uint64_t address) const {
    const std::string_view bytes = bytes_at(address);
    if (bytes.size() < sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  // The text of a String literal.
  std::optional<std::string_view> literal_at(uint64_t address) const;

  // The symbol of the function around `address`; empty if there is none.
  std::string_view function_at(uint64_t address) const;

  // Where the address of an imported function is kept.
  std::optional<uint64_t> import_slot(std::string_view name) const;

 private:
  const ElfFile* file_;
  const ElfFile* with_imports_;  // a separate debug file has none
  Processor processor_ = kOwnProcessor;
  uint64_t bias_ = 0;
  std::vector<Segment> segments_;
};

}  // namespace biopsy::crystal
