#pragma once

#include <cstdint>
#include <new>
#include <string>

#include "base/error.h"

namespace biopsy {

// Not an Error, so that code which skips what it cannot read does not take this for such a case.
class OverBudget : public std::bad_alloc {
 public:
  explicit OverBudget(Error error) : error_(std::move(error)) {}

  const Error& error() const { return error_; }

 private:
  Error error_;
};

// What biopsy itself may take while a command runs. Every `new` draws on it (budget_hook.cpp). The
// base class allows everything.
class Budget {
 public:
  // Makes a budget the current one for as long as it lives.
  class Scope {
   public:
    explicit Scope(Budget& budget);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    Budget* earlier_;
  };

  // The process has one, since an allocation cannot be told whom it is for.
  static Budget& current();
  static Budget& unlimited();

  virtual ~Budget() = default;

  // From now on it also leaves room for this process. Throws an Error if there is none.
  virtual void protect(int /*pid*/, bool /*is_our_child*/) {}

  // Throws OverBudget unless so much more memory fits. True if room is so short that the pages
  // must be touched at once, or else the next claim would not see them. Safe on any thread.
  virtual bool claim(uint64_t /*bytes*/) { return false; }

  // While this is on, nothing is refused, and the OOM killer does not choose us first.
  virtual void outlast_target(bool /*is_on*/) {}

  // Returns to the kernel what has been freed.
  virtual void give_back() {}

  // The same as claim() for bytes that go into a file which lies in memory.
  virtual void claim_for_file(uint64_t /*bytes*/) {}

  // Whether a cgroup limits our memory, and so our page cache too.
  virtual bool has_memory_limit() const { return false; }

  // Whether there are tasks to spare for threads that only make us faster.
  virtual bool allows_workers() const { return true; }
};

}  // namespace biopsy
