#pragma once

#include "crystal/fibers/waits/evidence.h"
#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::crystal {

// Puts evidence into words. `now` is the target's clock at the stop, if that is known.
Wait describe_wait(const Evidence& evidence, const Target& target, std::optional<Duration> now);

}  // namespace biopsy::crystal
