#include "crystal/types/code.h"

namespace biopsy::crystal {

std::vector<Site> find_sites(const Image&) {
  return {};
}

std::vector<Dispatch> find_dispatches(const Image&) {
  return {};
}

}  // namespace biopsy::crystal
