#include "target/symbols/elf_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace biopsy {
namespace {

Elf_Scn* find_section(Elf* elf, std::string_view wanted, GElf_Shdr& header) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && name == wanted) return section;
  }
  return nullptr;
}

}  // namespace

ElfFile::ElfFile(Descriptor file, std::string image)
    : file_(std::move(file)), image_(std::move(image)) {
  elf_version(EV_CURRENT);
  // Read rather than mapped: a file that shrinks under a mapping would kill the debugger.
  elf_ = file_ ? elf_begin(file_.number(), ELF_C_READ, nullptr)
               : elf_memory(image_.data(), image_.size());
  if (elf_kind(elf_) != ELF_K_ELF) return;
  read_symbols(SHT_SYMTAB);
  // Only as a last resort, since the linker cuts an exported name at its first '@'.
  stripped_ = functions_.empty();
  if (stripped_) read_symbols(SHT_DYNSYM);
}

ElfFile::~ElfFile() {
  elf_end(elf_);
}

std::unique_ptr<ElfFile> ElfFile::open(Descriptor file) {
  if (!file) return nullptr;
  std::unique_ptr<ElfFile> opened(new ElfFile(std::move(file), {}));
  return elf_kind(opened->elf_) == ELF_K_ELF ? std::move(opened) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string image) {
  std::unique_ptr<ElfFile> opened(new ElfFile({}, std::move(image)));
  return elf_kind(opened->elf_) == ELF_K_ELF ? std::move(opened) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::open_path(const std::string& path, const std::string& next_step) {
  Descriptor opened(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!opened) throw Error(fmt::format("cannot open {}: {}.", path, std::strerror(errno)));
  std::unique_ptr<ElfFile> file = open(std::move(opened));
  if (!file) throw Error(path + " is not an executable.", next_step);
  return file;
}

void ElfFile::read_symbols(uint32_t section_type) {
  for (Elf_Scn* section = elf_nextscn(elf_, nullptr); section != nullptr;
       section = elf_nextscn(elf_, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != section_type) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
      const Symbol entry{symbol.st_value, symbol.st_size, name};
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (type == STT_FUNC) functions_.push_back(entry);
      if (type == STT_OBJECT) variables_.push_back(entry);
    }
  }
  // Of the aliases at one address the last is used: the largest, then "read" before "__read".
  std::sort(functions_.begin(), functions_.end(), [](const Symbol& a, const Symbol& b) {
    if (a.address != b.address) return a.address < b.address;
    return a.size != b.size ? a.size < b.size : a.name.size() > b.name.size();
  });
}

bool ElfFile::has_debug_info() const {
  GElf_Shdr header;
  return find_section(elf_, ".debug_info", header) != nullptr;
}

std::optional<ElfFile::Section> ElfFile::section_named(std::string_view name) const {
  GElf_Shdr header;
  Elf_Scn* section = find_section(elf_, name, header);
  if (section == nullptr) return std::nullopt;
  const Elf_Data* data = elf_rawdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return Section{header.sh_addr};
  return Section{header.sh_addr, {static_cast<const char*>(data->d_buf), data->d_size}};
}

const ElfFile::Symbol* ElfFile::function_at(uint64_t address) const {
  const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                          [&](const Symbol& s) { return s.address <= address; });
  if (after == functions_.begin()) return nullptr;
  const Symbol& nearest = after[-1];
  return address - nearest.address < nearest.size ? &nearest : nullptr;
}

const ElfFile::Symbol* ElfFile::symbol_named(std::string_view name) const {
  for (const std::vector<Symbol>* symbols : {&variables_, &functions_}) {
    for (const Symbol& symbol : *symbols) {
      if (symbol.name == name) return &symbol;
    }
  }
  return nullptr;
}

}  // namespace biopsy
