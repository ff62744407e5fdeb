#include "target/symbols/selected_functions.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace biopsy {
namespace {

template <typename T>
std::vector<T> entries_of(const ElfFile& file, std::string_view section) {
  const std::string_view bytes = file.section_named(section).value_or(ElfFile::Section()).bytes;
  std::vector<T> entries(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(T));
  return entries;
}

// Of several, the shortest: "memcmp" before "__memcmp". "bcmp" and "index" are relics.
std::string name_of_selector(const ElfFile& file, uint64_t address) {
  const std::string_view names = file.section_named(".dynstr").value_or(ElfFile::Section()).bytes;
  std::string_view best;
  for (const Elf64_Sym& symbol : entries_of<Elf64_Sym>(file, ".dynsym")) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC || symbol.st_value != address) continue;
    std::string_view name = names.substr(std::min<size_t>(symbol.st_name, names.size()));
    name = name.substr(0, name.find('\0'));
    if (name == "bcmp" || name.ends_with("index")) continue;
    if (best.empty() || name.size() < best.size()) best = name;
  }
  return std::string(best);
}

}  // namespace

// For the library's own calls, the loader has put each selector's choice in a slot.
std::string name_of_selected_function(const Memory& memory, const Module& module,
                                      Address instruction) try {
  const ElfFile* file = module.loaded_file();
  if (file == nullptr) return {};
  const std::vector<Address> starts = module.function_starts();
  const auto next = std::ranges::upper_bound(starts, instruction);
  if (next == starts.begin()) return {};
  std::string best;
  for (const Elf64_Rela& slot : entries_of<Elf64_Rela>(*file, ".rela.plt")) {
    if (ELF64_R_SYM(slot.r_info) != 0 ||
        memory.try_read<Address>(module.loaded_at(slot.r_offset)) != next[-1]) {
      continue;
    }
    // memcpy and memmove are one function, and the former is called more.
    std::string name = name_of_selector(*file, slot.r_addend);
    if (!name.empty() && (best.empty() || name.size() < best.size())) best = std::move(name);
  }
  return best;
} catch (const UnreadableMemory&) {
  return {};
}

}  // namespace biopsy
