#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "attach/arch/stub_labels.h"

namespace biopsy::machine {

std::string_view stub() {
  return {biopsy_stub_start, static_cast<size_t>(biopsy_stub_end - biopsy_stub_start)};
}

int64_t run_stub_here() {
  return reinterpret_cast<int64_t (*)(int)>(reinterpret_cast<uintptr_t>(biopsy_stub_start))(0);
}

Address system_call_in_stub(Address stub) {
  return stub + (biopsy_stub_system_call - biopsy_stub_start);
}

std::string_view entry() {
  return {biopsy_entry_start, static_cast<size_t>(biopsy_entry_end - biopsy_entry_start)};
}

std::string barrier_code(Address entry, Address entry_slot) {
  return std::string(biopsy_barrier_start, biopsy_barrier_addresses) + bytes_of(entry) +
         bytes_of(entry_slot);
}

}  // namespace biopsy::machine
