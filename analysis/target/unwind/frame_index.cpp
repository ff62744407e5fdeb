#include "target/unwind/frame_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace biopsy {
namespace {

constexpr uint8_t kFormat = 0x0f;

// 0 for the formats of varying length, which no linker writes here.
size_t bytes_of(uint8_t encoding) {
  switch (encoding & kFormat) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
      return sizeof(uint32_t);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return sizeof(uint64_t);
    default:
      return 0;
  }
}

// How the descriptions that share this common part write their function's address.
uint8_t address_encoding(const Dwarf_CIE& common) {
  if (common.augmentation[0] != 'z') return DW_EH_PE_absptr;
  size_t at = 0;
  for (const char letter : std::string_view(common.augmentation).substr(1)) {
    if (at >= common.augmentation_data_size) break;
    if (letter == 'R') return common.augmentation_data[at];
    if (letter == 'P') at += 1 + bytes_of(common.augmentation_data[at]);
    if (letter == 'L') ++at;
  }
  return DW_EH_PE_absptr;
}

}  // namespace

bool UnwindIndex::is_searchable() const {
  return version == 1 && frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
         count_encoding == DW_EH_PE_udata4 &&
         table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

FrameIndex make_frame_index(const ElfFile& file) {
  const auto section = file.section_named(".eh_frame");
  const auto* identity = reinterpret_cast<unsigned char*>(elf_getident(file.handle(), nullptr));
  if (!section || section->bytes.empty() || identity == nullptr) return {};
  Elf_Data data{.d_buf = const_cast<char*>(section->bytes.data()), .d_size = section->bytes.size()};

  FrameIndex index{section->address};
  std::unordered_map<Dwarf_Off, uint8_t> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(identity, &data, true, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = address_encoding(entry.cie);
      continue;
    }
    const uint8_t encoding = encodings[entry.fde.CIE_pointer];
    const size_t size = bytes_of(encoding);
    if (size == 0 || entry.fde.end - entry.fde.start < static_cast<ptrdiff_t>(size)) continue;
    // Only the low half matters to an offset of 32 bits.
    uint32_t value = 0;
    std::memcpy(&value, entry.fde.start, sizeof value);
    if (value == 0) continue;  // a function that the linker dropped
    const uint64_t place = entry.fde.start - static_cast<const uint8_t*>(data.d_buf);
    const bool relative = (encoding & ~kFormat) == DW_EH_PE_pcrel;
    index.entries.push_back({static_cast<int32_t>(relative ? value + place : value - index.frames),
                             static_cast<int32_t>(at)});
  }
  std::sort(index.entries.begin(), index.entries.end(),
            [](const auto& a, const auto& b) { return a.function < b.function; });
  return index;
}

}  // namespace biopsy
