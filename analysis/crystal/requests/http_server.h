#pragma once

#include "crystal/fibers/fiber_sample.h"
#include "fibers/snapshot.h"

namespace biopsy::crystal {

// The requests of HTTP::Server. Their frames tell which fibers serve one, and the objects are told
// by their shape, so no types are needed. `snapshot` has one fiber for each of the sample's.
Serving read_http_server(const Target& target, const FiberSample& sample,
                         const FiberSnapshot& snapshot, RequestDetail detail);

}  // namespace biopsy::crystal
