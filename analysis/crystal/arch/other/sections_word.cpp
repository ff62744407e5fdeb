#include "crystal/tracing/variables.h"

namespace biopsy::crystal {

bool treats_as_sections(std::string_view /*code*/, Address /*start*/, Address /*word*/) {
  return false;
}

}  // namespace biopsy::crystal
