#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/descriptor.h"

struct Elf;

namespace biopsy {

// The symbols of an executable or library. Addresses are the file's own, before it is loaded.
class ElfFile {
 public:
  struct Symbol {
    uint64_t address = 0;
    uint64_t size = 0;
    std::string_view name;
  };

  struct Section {
    uint64_t address = 0;
    std::string_view bytes;
  };

  // Null for anything but ELF.
  static std::unique_ptr<ElfFile> open(Descriptor file);
  static std::unique_ptr<ElfFile> from_image(std::string image);

  // A file that the user named. Throws, with `next_step`, unless it is ELF.
  static std::unique_ptr<ElfFile> open_path(const std::string& path, const std::string& next_step);

  ElfFile(const ElfFile&) = delete;
  ~ElfFile();

  // The function whose extent holds `address`, never merely the nearest one.
  const Symbol* function_at(uint64_t address) const;

  // A function or a variable that the file defines.
  const Symbol* symbol_named(std::string_view name) const;

  const std::vector<Symbol>& variables() const { return variables_; }

  // Whether only the exported symbols are left.
  bool is_stripped() const { return stripped_; }

  bool has_debug_info() const;
  std::optional<Section> section_named(std::string_view name) const;

  Elf* handle() const { return elf_; }

 private:
  ElfFile(Descriptor file, std::string image);
  void read_symbols(uint32_t section_type);

  Descriptor file_;
  std::string image_;
  Elf* elf_ = nullptr;
  bool stripped_ = true;
  std::vector<Symbol> functions_;  // by address
  std::vector<Symbol> variables_;
};

}  // namespace biopsy
