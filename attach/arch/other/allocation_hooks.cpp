#include "attach/allocation_hooks/image.h"

namespace biopsy::agent {

std::vector<Change> Image::changes_for(Address /*base*/) const {
  return {};
}

Image build_image(const AllocationHooks::Plan& /*plan*/, const Memory& /*memory*/,
                  const std::vector<Mapping>& /*mappings*/, Unwinder& /*unwinder*/) {
  throw Unsafe("allocations can be tracked only on x86-64.");
}

Image build_native_image(const AllocationHooks::Plan& /*plan*/, const Memory& /*memory*/,
                         const std::vector<Mapping>& /*mappings*/) {
  throw Unsafe("allocations can be tracked only on x86-64.");
}

}  // namespace biopsy::agent
