// A library that the launcher adds, to run when everything is loaded and before biopsy's main.

#include <sys/auxv.h>

#include "leftovers.h"

namespace biopsy::launcher {
namespace {

__attribute__((constructor)) void tidy_up() {
  const auto* leftovers = reinterpret_cast<const Leftovers*>(getauxval(kLeftoversEntry));
  if (leftovers != nullptr) leftovers->undo();
}

}  // namespace
}  // namespace biopsy::launcher
