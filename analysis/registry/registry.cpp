#include "registry/registry.h"

#include "crystal/crystal_runtime.h"
#include "ruby/ruby_runtime.h"

namespace biopsy {

Runtimes known_runtimes() {
  return Runtimes().with(ruby::runtime()).with(crystal::runtime());
}

}  // namespace biopsy
