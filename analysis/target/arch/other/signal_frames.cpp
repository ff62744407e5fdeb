#include "target/crash/signal_frames.h"

namespace biopsy {

std::vector<SignalFrame> find_signal_frames(const Memory& /*memory*/,
                                            const Registers& /*registers*/) {
  return {};
}

}  // namespace biopsy
