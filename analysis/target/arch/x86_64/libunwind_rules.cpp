#include "target/arch/machine.h"

#if defined(__x86_64__)

#include <libunwind.h>

#include <cstring>
#include <exception>

#include "arch/x86_64/registers.h"
#include "target/memory/sampled_memory.h"

// Exported for the authors of accessors, and declared in no header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace biopsy::x86_64 {
namespace {

// Where libunwind is shown a table that we made. No process has memory there.
constexpr uint64_t kMadeTable = uint64_t{1} << 60;

// What the accessors see during one step.
struct Step {
  const DwarfRegisters& registers;
  const Memory& stack;
  const Memory& code;
  const Module& module;
  std::exception_ptr failure;  // carried round libunwind's C frames
};

template <typename T>
std::optional<T> read_for(Step& step, Address address) noexcept {
  try {
    if (const auto slot = step.stack.try_read<T>(address)) return slot;
    // libunwind reads aligned words, which may start just before a segment.
    const bool in_module = step.module.segment_at(address) != nullptr ||
                           step.module.segment_at(address + (sizeof(T) - 1)) != nullptr;
    if (in_module) return step.code.try_read<T>(address);
  } catch (...) {
    step.failure = std::current_exception();
  }
  return std::nullopt;
}

// Never answers UNW_ENOINFO, on which libunwind would guess from the frame pointer.
int find_procedure(unw_addr_space_t space, unw_word_t instruction, unw_proc_info_t* procedure,
                   int need_unwind_info, void* context) {
  Step& step = *static_cast<Step*>(context);
  unw_dyn_info_t table{};
  table.start_ip = instruction;
  table.end_ip = instruction + 1;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  // The table's length is in words, and an entry is one word.
  if (const Address start = step.module.unwind_index()) {
    const auto index = read_for<UnwindIndex>(step, start);
    if (!index || !index->is_searchable()) return -UNW_EINVAL;
    table.u.rti.segbase = start.value();
    table.u.rti.table_data = start.value() + sizeof(UnwindIndex);
    table.u.rti.table_len = index->count;
  } else {
    table.u.rti.segbase = step.module.unwind_frames().value();
    table.u.rti.table_data = kMadeTable;
    table.u.rti.table_len = step.module.frame_index().entries.size();
  }
  const int result = UNW_OBJ(dwarf_search_unwind_table)(space, instruction, &table, procedure,
                                                        need_unwind_info, context);
  return result < 0 ? -UNW_EINVAL : 0;
}

int access_memory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write,
                  void* context) {
  if (write != 0) return -UNW_EINVAL;
  Step& step = *static_cast<Step*>(context);
  if (!step.module.unwind_index()) {
    const std::vector<FrameIndex::Entry>& entries = step.module.frame_index().entries;
    if (const uint64_t index = (address - kMadeTable) / sizeof *value; index < entries.size()) {
      std::memcpy(value, &entries[index], sizeof *value);
      return 0;
    }
  }
  const auto word = read_for<uint64_t>(step, Address(address));
  *value = word.value_or(0);
  return word ? 0 : -UNW_EINVAL;
}

int access_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int write,
                    void* context) {
  const DwarfRegisters& registers = static_cast<Step*>(context)->registers;
  if (write != 0 || static_cast<size_t>(number) > kRip) return -UNW_EBADREG;
  *value = registers[number];
  return 0;
}

// To learn the rule of an instruction, libunwind steps once over made-up values that tell where
// they came from: bits 56 up name a register, bit 55 marks a load, and the rest is an offset.
constexpr uint64_t kFirstTag = 0x40;
constexpr uint64_t kLoaded = uint64_t{1} << 55;
constexpr uint64_t kZeroOffset = uint64_t{1} << 40;

uint64_t tagged(size_t number) {
  return (kFirstTag + number) << 56 | kZeroOffset;
}

std::optional<Recovery> untag(uint64_t value) {
  const uint64_t base = (value >> 56) - kFirstTag;
  if (base >= kRip) return std::nullopt;
  return Recovery{base, (value & ~kLoaded) - tagged(base), (value & kLoaded) != 0};
}

class TaggedStack : public Memory {
 public:
  size_t read_some(Address address, std::span<std::byte> into) const override {
    const auto source = untag(address.value());
    if (!source || into.size() != sizeof(uint64_t)) return 0;
    followed_a_load_ = followed_a_load_ || source->loaded;
    const uint64_t value = address.value() | kLoaded;
    std::memcpy(into.data(), &value, sizeof value);
    return sizeof value;
  }

  bool followed_a_load() const { return followed_a_load_; }

 private:
  mutable bool followed_a_load_ = false;
};

// libunwind, with accessors that read our Memory.
class LibunwindTables : public UnwindTables {
 public:
  LibunwindTables(const Memory& code, const Modules& modules) : code_(code), modules_(modules) {
    unw_accessors_t accessors{};
    accessors.find_proc_info = find_procedure;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
      return -UNW_ENOINFO;
    };
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    address_space_ = unw_create_addr_space(&accessors, 0);
    if (address_space_ == nullptr) throw std::bad_alloc();
  }
  LibunwindTables(const LibunwindTables&) = delete;
  ~LibunwindTables() override { unw_destroy_addr_space(address_space_); }

  Rule rule_at(const Module& /*module*/, Address instruction) override {
    DwarfRegisters callee{};
    for (size_t number = 0; number < kRip; ++number) callee[number] = tagged(number);
    callee[kRip] = instruction.value();
    const TaggedStack stack;
    const auto caller = step(callee, stack);
    if (!caller) return {};
    if ((*caller)[kRip] == 0) return {Rule::Kind::kOutermost};

    Rule rule;
    for (size_t number = 0; number <= kRip; ++number) {
      rule.registers[number] = untag((*caller)[number]);
    }
    const bool simple = !stack.followed_a_load() && rule.registers[kRsp] && rule.registers[kRip];
    rule.kind = simple ? Rule::Kind::kSimple : Rule::Kind::kIndirect;
    // Only the kernel saves a scratch register.
    rule.is_signal_frame = rule.registers[kR11] && rule.registers[kR11]->loaded;
    return rule;
  }

  // The program counter is 0 if there is no caller.
  std::optional<DwarfRegisters> step(const DwarfRegisters& callee, const Memory& stack) override {
    const Module* module = modules_.at(Address(callee[kRip]));
    if (module == nullptr) return std::nullopt;
    if (!module->unwind_index() && module->frame_index().entries.empty()) return std::nullopt;

    Step context{callee, stack, code_, *module, nullptr};
    unw_cursor_t cursor;
    const int result =
        unw_init_remote(&cursor, address_space_, &context) == 0 ? unw_step(&cursor) : -1;
    DwarfRegisters caller{};
    for (size_t number = 0; result > 0 && number <= kRip; ++number) {
      unw_word_t value = 0;
      if (unw_get_reg(&cursor, static_cast<int>(number), &value) == 0) caller[number] = value;
    }
    if (context.failure) std::rethrow_exception(context.failure);
    if (result < 0) return std::nullopt;
    return caller;
  }

 private:
  CachedMemory code_;
  const Modules& modules_;
  unw_addr_space_t address_space_;
};

}  // namespace

std::unique_ptr<UnwindTables> read_tables_with_libunwind(const Memory& code,
                                                         const Modules& modules) {
  return std::make_unique<LibunwindTables>(code, modules);
}

}  // namespace biopsy::x86_64

#else

std::unique_ptr<biopsy::UnwindTables> biopsy::x86_64::read_tables_with_libunwind(
    const Memory& /*code*/, const Modules& /*modules*/) {
  return nullptr;
}

#endif
