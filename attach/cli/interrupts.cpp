#include "attach/cli/interrupts.h"

#include <atomic>

namespace biopsy {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<bool> pending = false;
std::atomic<int> deferred = 0;

constexpr std::array kQuitSignals{SIGTERM, SIGHUP};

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

DeferredQuit::DeferredQuit() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { deferred = signal; };
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kQuitSignals.size(); ++i) {
    sigaction(kQuitSignals[i], nullptr, &earlier_[i]);
    if (earlier_[i].sa_handler != SIG_IGN) sigaction(kQuitSignals[i], &action, nullptr);
  }
}

DeferredQuit::~DeferredQuit() {
  for (size_t i = 0; i < kQuitSignals.size(); ++i)
    sigaction(kQuitSignals[i], &earlier_[i], nullptr);
  if (const int signal = deferred.exchange(0)) raise(signal);
}

bool DeferredQuit::is_due() {
  return deferred != 0;
}

}  // namespace biopsy
