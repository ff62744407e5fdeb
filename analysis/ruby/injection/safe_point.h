#pragma once

#include "ruby/vm/interpreter.h"
#include "target/copy.h"

namespace biopsy::ruby {

// Native code keeps the GVL.
class NoSafePoint : public Error {
 public:
  using Error::Error;
};

// Runs a copy until one of its threads holds the GVL at a point where any Ruby code may be called,
// and returns that thread.
int run_to_safe_point(Copy& copy, const Interpreter& ruby, Duration patience);

}  // namespace biopsy::ruby
