#include "attach/cli/interrupts.h"

#include <atomic>

namespace biopsy {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<bool> pending = false;

}  // namespace

// Without SA_RESTART, so that a blocked read notices.
Interrupts::Interrupts() {
  pending = false;
  struct sigaction action {};
  action.sa_handler = [](int) { pending = true; };
  sigaction(SIGINT, &action, &earlier_);
}

Interrupts::~Interrupts() {
  sigaction(SIGINT, &earlier_, nullptr);
}

bool Interrupts::take() {
  return pending.exchange(false);
}

}  // namespace biopsy
