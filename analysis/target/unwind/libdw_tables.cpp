#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "target/unwind/rule.h"

namespace biopsy {
namespace {

constexpr uint64_t kLargestImage = 512 << 20;

using Value = std::optional<Recovery>;

// Where the file is gone: those parts of it that are loaded and never change, without sections.
std::unique_ptr<ElfFile> rebuild_file(const Memory& code, const Module& module) {
  std::string image(sizeof(Elf64_Ehdr), '\0');
  for (const Module::Segment& segment : module.segments()) {
    if (segment.writable || std::max(segment.file_offset, segment.size) > kLargestImage) continue;
    image.resize(std::max(image.size(), segment.file_offset + segment.size));
    code.read_some(segment.start, std::as_writable_bytes(
                                      std::span(image).subspan(segment.file_offset, segment.size)));
  }
  std::memset(&image[offsetof(Elf64_Ehdr, e_shoff)], 0, sizeof(Elf64_Off));
  std::memset(&image[offsetof(Elf64_Ehdr, e_shnum)], 0, 2 * sizeof(Elf64_Half));
  return ElfFile::from_image(std::move(image));
}

// Nothing for more than a register, an offset and one load. An expression that does not end by
// saying otherwise gives the value's address, if `is_place`.
Value evaluate(std::span<const Dwarf_Op> steps, const Value& frame_address, bool is_place) {
  Value value;
  const auto load = [&] {
    value = value && !value->loaded ? Value({value->base, value->offset, true}) : std::nullopt;
  };
  for (const Dwarf_Op& step : steps) {
    if (step.atom == DW_OP_call_frame_cfa) {
      value = frame_address;
    } else if (step.atom == DW_OP_bregx) {
      value = {step.number, step.number2};
    } else if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31) {
      value = {static_cast<size_t>(step.atom - DW_OP_breg0), step.number};
    } else if (step.atom == DW_OP_regx) {
      value = {step.number};
      is_place = false;
    } else if (step.atom == DW_OP_plus_uconst && value && !value->loaded) {
      value->offset += step.number;
    } else if (step.atom == DW_OP_deref) {
      load();
    } else if (step.atom == DW_OP_stack_value) {
      is_place = false;
    } else {
      return std::nullopt;
    }
  }
  if (is_place) load();
  return value && value->base < kMostDwarfRegisters ? value : std::nullopt;
}

class LibdwTables : public UnwindTables {
 public:
  LibdwTables(const Memory& code, Processor processor)
      : code_(code), architecture_(architecture_of(processor)) {}

  Rule rule_at(const Module& module, Address instruction) override {
    Dwarf_Frame* found = nullptr;
    if (dwarf_cfi_addrframe(table_of(module), instruction - module.loaded_at(0), &found) != 0) {
      return {};
    }
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, std::free);
    return rule_of(found);
  }

 private:
  struct Table {
    std::unique_ptr<ElfFile> rebuilt;
    std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> frames{nullptr, dwarf_cfi_end};
  };

  Dwarf_CFI* table_of(const Module& module) {
    const auto [entry, is_new] = tables_.try_emplace(&module);
    Table& table = entry->second;
    if (is_new) {
      const ElfFile* file = module.loaded_file();
      if (file == nullptr) file = (table.rebuilt = rebuild_file(code_, module)).get();
      if (file != nullptr) table.frames.reset(dwarf_getcfi_elf(file->handle()));
    }
    return table.frames.get();
  }

  Rule rule_of(Dwarf_Frame* frame) const {
    constexpr int kFirstPreservedVector = 72, kLastPreservedVector = 79;  // only arm64 has any
    Rule rule{Rule::Kind::kSimple};
    const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
    Dwarf_Op room[3];
    Dwarf_Op* steps = nullptr;
    size_t count = 0;
    if (return_column < 0 || dwarf_frame_cfa(frame, &steps, &count) != 0) return {};
    const Value frame_address = evaluate({steps, count}, {}, false);
    const auto recover = [&](int number) -> Value {
      if (dwarf_frame_register(frame, number, room, &steps, &count) != 0) return std::nullopt;
      if (steps == nullptr) return Recovery{static_cast<size_t>(number)};
      return evaluate({steps, count}, frame_address, true);
    };
    const Value caller = recover(return_column);
    if (!caller) return {count == 0 ? Rule::Kind::kOutermost : Rule::Kind::kUnknown};
    if (!frame_address) return {};

    for (size_t number = 0; number < architecture_.program_counter; ++number) {
      rule.registers[number] = recover(static_cast<int>(number));
    }
    // Its idea of what x86-64's functions preserve leaves one out.
    for (const uint8_t number : architecture_.preserved) {
      if (!rule.registers[number]) rule.registers[number] = Recovery{number};
    }
    rule.registers[architecture_.program_counter] = caller;
    rule.registers[architecture_.stack_pointer] = frame_address;
    for (int number = kFirstPreservedVector; number <= kLastPreservedVector; ++number) {
      recover(number);
      rule.saves_vectors = rule.saves_vectors || count > 0;
    }
    return rule;
  }

  const Memory& code_;
  const Architecture& architecture_;
  std::map<const Module*, Table> tables_;
};

}  // namespace

std::unique_ptr<UnwindTables> read_tables_with_libdw(const Memory& code, Processor processor) {
  return std::make_unique<LibdwTables>(code, processor);
}

}  // namespace biopsy
