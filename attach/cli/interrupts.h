#pragma once

#include <csignal>

namespace biopsy {

// Catches Ctrl-C for as long as it exists, then gives the signal back to its earlier handler.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  ~Interrupts();

  // Whether one came since the last call.
  bool take();

 private:
  struct sigaction earlier_ {};
};

}  // namespace biopsy
