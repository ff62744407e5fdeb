#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"

namespace biopsy {

// An executable or library as the loader left it in memory. Nothing is read from disk, so it
// serves a file that is stripped, deleted, replaced or in another mount namespace.
class LoadedImage {
 public:
  // In address order. They refer to `target`, and must not outlive it.
  static std::vector<LoadedImage> all_in(const Target& target);
  static std::vector<LoadedImage> all_in(const Target& target,
                                         const std::vector<Mapping>& mappings);

  // As the loader searches them for a symbol, so that a preloaded library comes before libc.
  static std::vector<LoadedImage> in_search_order(const Target& target,
                                                  const std::vector<Mapping>& mappings);

  const std::string& path() const { return path_; }

  // Where the last executable segment ends.
  Address end_of_code() const { return end_of_code_; }

  std::optional<Address> exported(std::string_view name) const;

  // Where the image keeps the address of a function that it imports.
  std::optional<Address> import_slot(std::string_view name) const;

 private:
  LoadedImage(const Memory& memory, const Mapping& first_mapping);

  void read_dynamic_section(Address section, uint64_t bytes);
  std::optional<Address> symbol_if_named(uint32_t index, std::string_view name) const;
  std::optional<Address> search_gnu_hash(std::string_view name) const;
  std::optional<Address> search_every_symbol(std::string_view name) const;

  const Memory* memory_;
  std::string path_;
  uint64_t bias_ = 0;
  Address end_of_code_;
  Address dynamic_section_;
  Address loaders_record_;  // r_debug; only the executable has it
  Address symbols_, names_, gnu_hash_, classic_hash_;

  struct Relocations {
    Address start;
    uint64_t bytes = 0;
  };
  Relocations of_calls_, of_data_;
};

// The first definition among `images`.
std::optional<Address> find_export(const std::vector<LoadedImage>& images, std::string_view name);

}  // namespace biopsy
