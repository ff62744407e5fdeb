#include "crystal/types/image.h"

#include <gelf.h>

#include <algorithm>

#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

constexpr uint64_t kLargestSegment = 512 << 20;
constexpr size_t kMostSegments = 16;

std::vector<GElf_Phdr> loaded_parts(const ElfFile& file) {
  std::vector<GElf_Phdr> parts;
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(file.handle(), index, &header) != nullptr; ++index) {
    if (header.p_type == PT_LOAD && parts.size() < kMostSegments) parts.push_back(header);
  }
  return parts;
}

template <typename Visit>
void for_each_relocation(const ElfFile& file, std::string_view section_name, Visit visit) {
  const std::string_view bytes =
      file.section_named(section_name).value_or(ElfFile::Section()).bytes;
  for (size_t at = 0; at + sizeof(Elf64_Rela) <= bytes.size(); at += sizeof(Elf64_Rela)) {
    Elf64_Rela relocation;
    std::memcpy(&relocation, bytes.data() + at, sizeof relocation);
    visit(relocation);
  }
}

}  // namespace

Image::Image(const Memory& memory, const Module& module, const ElfFile* file)
    : file_(file),
      with_imports_(module.loaded_file() != nullptr ? module.loaded_file() : file),
      processor_(module.processor()) {
  const std::vector<GElf_Phdr> parts =
      file != nullptr ? loaded_parts(*file) : std::vector<GElf_Phdr>();
  if (!parts.empty() && !module.segments().empty()) {
    bias_ = module.segments()[0].start.value() - parts[0].p_vaddr;
  }
  for (const Module::Segment& loaded : module.segments()) {
    if (segments_.size() == kMostSegments) break;
    std::string bytes(std::min(loaded.size, kLargestSegment), '\0');
    bytes.resize(memory.read_some(loaded.start, std::as_writable_bytes(std::span(bytes))));
    segments_.push_back(
        {loaded.start.value() - bias_, std::move(bytes), loaded.writable, loaded.executable});
  }
}

Image::Image(const ElfFile& file) : file_(&file), with_imports_(&file) {
  if (GElf_Ehdr header; gelf_getehdr(file.handle(), &header) != nullptr) {
    processor_ = processor_of_elf(header.e_machine).value_or(processor_);
  }
  for (const GElf_Phdr& part : loaded_parts(file)) {
    const Elf_Data* data =
        elf_getdata_rawchunk(file.handle(), static_cast<int64_t>(part.p_offset),
                             std::min(part.p_filesz, kLargestSegment), ELF_T_BYTE);
    if (data == nullptr || data->d_buf == nullptr) continue;
    segments_.push_back({part.p_vaddr,
                         std::string(static_cast<const char*>(data->d_buf), data->d_size),
                         (part.p_flags & PF_W) != 0, (part.p_flags & PF_X) != 0});
  }
  // As a loader would, since some linkers leave zeros where pointers go.
  for_each_relocation(file, ".rela.dyn", [&](const Elf64_Rela& relocation) {
    if (ELF64_R_SYM(relocation.r_info) != 0) return;
    for (Segment& segment : segments_) {
      const uint64_t at = relocation.r_offset - segment.address;
      if (at >= segment.bytes.size() || segment.bytes.size() - at < sizeof(uint64_t)) continue;
      std::memcpy(&segment.bytes[at], &relocation.r_addend, sizeof(uint64_t));
    }
  });
}

const Image::Segment* Image::segment_at(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.bytes.size()) return &segment;
  }
  return nullptr;
}

std::string_view Image::bytes_at(uint64_t address) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr) return {};
  return std::string_view(segment->bytes).substr(address - segment->address);
}

std::optional<std::string_view> Image::literal_at(uint64_t address) const {
  const auto header = read<StringHeader>(address);
  if (!header || !header->is_valid()) return std::nullopt;
  const std::string_view text = bytes_at(address).substr(sizeof(StringHeader));
  const auto length = static_cast<size_t>(header->bytes);
  if (length >= text.size() || text[length] != '\0') return std::nullopt;
  return text.substr(0, length);
}

std::string_view Image::function_at(uint64_t address) const {
  const ElfFile::Symbol* symbol = file_ != nullptr ? file_->function_at(address) : nullptr;
  return symbol != nullptr ? symbol->name : std::string_view();
}

std::optional<uint64_t> Image::import_slot(std::string_view name) const {
  if (with_imports_ == nullptr) return std::nullopt;
  const auto symbols = with_imports_->section_named(".dynsym");
  const auto names = with_imports_->section_named(".dynstr");
  if (!symbols || !names) return std::nullopt;
  const std::string terminated = std::string(name) + '\0';
  std::optional<uint64_t> slot;
  for (const std::string_view section : {".rela.dyn", ".rela.plt"}) {
    for_each_relocation(*with_imports_, section, [&](const Elf64_Rela& relocation) {
      const uint64_t at = ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
      if (at + sizeof(Elf64_Sym) > symbols->bytes.size()) return;
      Elf64_Sym symbol;
      std::memcpy(&symbol, symbols->bytes.data() + at, sizeof symbol);
      if (symbol.st_name < names->bytes.size() &&
          names->bytes.substr(symbol.st_name).starts_with(terminated)) {
        slot = relocation.r_offset;
      }
    });
  }
  return slot;
}

}  // namespace biopsy::crystal
