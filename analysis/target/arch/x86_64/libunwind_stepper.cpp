#include "target/arch/x86_64/libunwind_stepper.h"

#include <libunwind.h>

#include <cstring>
#include <exception>

// Exported for the authors of accessors, and declared in no header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace biopsy {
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
  if (write != 0 || static_cast<size_t>(number) >= registers.size()) return -UNW_EBADREG;
  *value = registers[number];
  return 0;
}

}  // namespace

LibunwindStepper::LibunwindStepper(const Memory& code, const Modules& modules)
    : code_(code), modules_(modules) {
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

LibunwindStepper::~LibunwindStepper() {
  unw_destroy_addr_space(address_space_);
}

std::optional<DwarfRegisters> LibunwindStepper::step(const DwarfRegisters& callee,
                                                     const Memory& stack) const {
  const Module* module = modules_.at(Address(callee[kDwarfRip]));
  if (module == nullptr) return std::nullopt;
  if (!module->unwind_index() && module->frame_index().entries.empty()) return std::nullopt;

  Step step{callee, stack, code_, *module, nullptr};
  unw_cursor_t cursor;
  const int result = unw_init_remote(&cursor, address_space_, &step) == 0 ? unw_step(&cursor) : -1;
  DwarfRegisters caller{};
  for (size_t number = 0; result > 0 && number < caller.size(); ++number) {
    unw_word_t value = 0;
    if (unw_get_reg(&cursor, static_cast<int>(number), &value) == 0) caller[number] = value;
  }
  if (step.failure) std::rethrow_exception(step.failure);
  if (result < 0) return std::nullopt;
  return caller;
}

}  // namespace biopsy
