#include "target/unwind/unwinder.h"

namespace biopsy {

std::unique_ptr<Unwinder> make_unwinder(const Memory& /*code*/, const Modules& /*modules*/) {
  throw Error("stacks can be unwound on x86-64 only.");
}

}  // namespace biopsy
