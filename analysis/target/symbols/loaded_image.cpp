#include "target/symbols/loaded_image.h"

#include <algorithm>

#include "target/symbols/image_headers.h"

namespace biopsy {
namespace {

constexpr uint64_t kMostDynamicEntries = 1024;
constexpr uint32_t kLongestChain = 4096;
constexpr uint32_t kMostSymbols = 1 << 20;

bool may_start_an_image(const Mapping& mapping) {
  // Reading a device's mapping can have effects.
  const bool is_file = mapping.path.starts_with('/') && !mapping.path.starts_with("/dev/");
  return mapping.readable && !mapping.shared && mapping.file_offset == 0 &&
         (is_file || mapping.path == "[vdso]");
}

}  // namespace

std::vector<LoadedImage> LoadedImage::all_in(const Target& target) {
  return all_in(target, target.mappings());
}

std::vector<LoadedImage> LoadedImage::all_in(const Target& target,
                                             const std::vector<Mapping>& mappings) {
  std::vector<LoadedImage> images;
  for (const Mapping& mapping : mappings) {
    if (!may_start_an_image(mapping)) continue;
    try {
      LoadedImage image(target, mapping);
      // A program may also map an ELF file merely to read it.
      const Mapping* code = find_mapping(mappings, image.end_of_code_ - 1);
      if (code != nullptr && code->executable && code->path == mapping.path) {
        images.push_back(std::move(image));
      }
    } catch (const UnreadableMemory&) {
      continue;
    }
  }
  return images;
}

std::vector<LoadedImage> LoadedImage::in_search_order(const Target& target,
                                                      const std::vector<Mapping>& mappings) {
  struct Link {
    Address bias, name, dynamic_section, next;
  };
  std::vector<LoadedImage> images = all_in(target, mappings);
  const auto program = std::ranges::find_if(
      images, [](const LoadedImage& image) { return static_cast<bool>(image.loaders_record_); });
  if (program == images.end()) return images;
  std::vector<Address> order;
  auto next = target.try_read<Address>(program->loaders_record_ + sizeof(Address));
  while (next && order.size() < kLongestChain) {
    const auto link = target.try_read<Link>(*next);
    if (!link) break;
    order.push_back(link->dynamic_section);
    next = link->next;
  }
  std::ranges::stable_sort(images, {}, [&](const LoadedImage& image) {
    return std::ranges::find(order, image.dynamic_section_) - order.begin();
  });
  return images;
}

LoadedImage::LoadedImage(const Memory& memory, const Mapping& first_mapping)
    : memory_(&memory), path_(first_mapping.path) {
  const ImageHeaders headers = read_image_headers(memory, first_mapping.start);
  bias_ = headers.bias;
  for (const Elf64_Phdr& segment : headers.segments) {
    const Address start = headers.start_of(segment);
    if (segment.p_type == PT_DYNAMIC) read_dynamic_section(start, segment.p_memsz);
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      end_of_code_ = start + segment.p_memsz;
    }
  }
}

void LoadedImage::read_dynamic_section(Address section, uint64_t bytes) {
  dynamic_section_ = section;
  std::vector<Elf64_Dyn> entries(std::min(bytes / sizeof(Elf64_Dyn), kMostDynamicEntries));
  memory_->read_exactly(section, std::as_writable_bytes(std::span(entries)));
  for (const Elf64_Dyn& entry : entries) {
    // glibc relocates these pointers in place; musl does not.
    const Address pointer(entry.d_un.d_ptr + (entry.d_un.d_ptr < bias_ ? bias_ : 0));
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_DEBUG) loaders_record_ = Address(entry.d_un.d_ptr);
    if (entry.d_tag == DT_SYMTAB) symbols_ = pointer;
    if (entry.d_tag == DT_STRTAB) names_ = pointer;
    if (entry.d_tag == DT_GNU_HASH) gnu_hash_ = pointer;
    if (entry.d_tag == DT_HASH) classic_hash_ = pointer;
    if (entry.d_tag == DT_JMPREL) of_calls_.start = pointer;
    if (entry.d_tag == DT_PLTRELSZ) of_calls_.bytes = entry.d_un.d_val;
    if (entry.d_tag == DT_RELA) of_data_.start = pointer;
    if (entry.d_tag == DT_RELASZ) of_data_.bytes = entry.d_un.d_val;
  }
}

std::optional<Address> LoadedImage::exported(std::string_view name) const {
  try {
    if (gnu_hash_) return search_gnu_hash(name);
    if (classic_hash_) return search_every_symbol(name);
  } catch (const UnreadableMemory&) {
    // The library was unloaded meanwhile, or is damaged: it offers nothing.
  }
  return std::nullopt;
}

std::optional<Address> LoadedImage::import_slot(std::string_view name) const {
  for (const Relocations& table : {of_calls_, of_data_}) {
    std::vector<Elf64_Rela> entries(
        std::min<uint64_t>(table.bytes / sizeof(Elf64_Rela), kMostSymbols));
    memory_->read_exactly(table.start, std::as_writable_bytes(std::span(entries)));
    for (const Elf64_Rela& entry : entries) {
      const uint64_t index = ELF64_R_SYM(entry.r_info);
      if (index == 0) continue;
      const auto symbol = memory_->read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
      if (memory_->read_c_string(names_ + symbol.st_name, name.size() + 1) == name) {
        return Address(bias_ + entry.r_offset);
      }
    }
  }
  return std::nullopt;
}

std::optional<Address> LoadedImage::symbol_if_named(uint32_t index, std::string_view name) const {
  const auto symbol = memory_->read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  const int type = ELF64_ST_TYPE(symbol.st_info);
  if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT) ||
      memory_->read_c_string(names_ + symbol.st_name, name.size() + 1) != name) {
    return std::nullopt;
  }
  return Address(bias_ + symbol.st_value);
}

std::optional<Address> LoadedImage::search_gnu_hash(std::string_view name) const {
  struct Header {
    uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
  };
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<uint8_t>(c);

  const auto header = memory_->read<Header>(gnu_hash_);
  if (header.bucket_count == 0) return std::nullopt;
  const Address buckets = gnu_hash_ + sizeof header + header.bloom_words * sizeof(uint64_t);
  const Address chains = buckets + header.bucket_count * sizeof(uint32_t);
  auto index = memory_->read<uint32_t>(buckets + hash % header.bucket_count * sizeof(uint32_t));
  if (index == 0 || index < header.first_symbol) return std::nullopt;

  for (uint32_t step = 0; step < kLongestChain; ++step, ++index) {
    const auto link =
        memory_->read<uint32_t>(chains + (index - header.first_symbol) * sizeof(uint32_t));
    if ((link | 1) == (hash | 1)) {
      if (const auto found = symbol_if_named(index, name)) return found;
    }
    if ((link & 1) != 0) break;
  }
  return std::nullopt;
}

std::optional<Address> LoadedImage::search_every_symbol(std::string_view name) const {
  const auto count = memory_->read<uint32_t>(classic_hash_ + sizeof(uint32_t));
  for (uint32_t index = 1; index < std::min(count, kMostSymbols); ++index) {
    if (const auto found = symbol_if_named(index, name)) return found;
  }
  return std::nullopt;
}

std::optional<Address> find_export(const std::vector<LoadedImage>& images, std::string_view name) {
  for (const LoadedImage& image : images) {
    if (const auto found = image.exported(name)) return found;
  }
  return std::nullopt;
}

}  // namespace biopsy
