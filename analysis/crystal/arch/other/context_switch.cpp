#include "crystal/fibers/context_switch.h"

namespace biopsy::crystal {
namespace {

[[noreturn]] void refuse() {
  throw Error("fibers can be read on x86-64 only.");
}

}  // namespace

std::optional<StackTop> parked_top(const Memory&, Address) {
  refuse();
}

ThreadTop running_top(const Memory&, const Memory&, const Registers&) {
  refuse();
}

bool is_unstarted(const StackTop&, Address) {
  refuse();
}

SystemCall system_call_of(int64_t) {
  refuse();
}

SystemCall system_call_of(const Registers&) {
  refuse();
}

}  // namespace biopsy::crystal
