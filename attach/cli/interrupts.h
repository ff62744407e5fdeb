#pragma once

#include <array>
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

// Holds back SIGTERM and SIGHUP for as long as it exists. A gdb that quits in mid-run may pass a
// signal to the program, or leave it stepping, and either kills it.
class DeferredQuit {
 public:
  DeferredQuit();
  DeferredQuit(const DeferredQuit&) = delete;
  ~DeferredQuit();

  static bool is_due();

 private:
  std::array<struct sigaction, 2> earlier_{};
};

}  // namespace biopsy
