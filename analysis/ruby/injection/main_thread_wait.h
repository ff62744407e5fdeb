#pragma once

#include <string>

#include "target/target.h"

namespace biopsy::ruby {

// Waking the main thread sends it signals, and they fail the call that it is blocked in. Ruby makes
// its own calls again, but a C library may not.
struct MainThreadWait {
  bool may_be_woken = false;
  std::string library;  // that has blocked it, if it may not be
};

// `in_ruby` is any place in the interpreter's code.
MainThreadWait examine_wait(const Target& target, const Registers& registers, Address in_ruby);

}  // namespace biopsy::ruby
