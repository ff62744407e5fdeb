#pragma once

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

inline std::string stuck_source() {
  return source_path("tests/programs/stuck.rb");
}

// What a Ruby prints for an expression.
std::string evaluate(const Runtime& ruby, const std::string& expression);

// Copies its libruby into `scratch`, and returns the copy's path.
std::string copy_library(const Runtime& ruby, const Scratch& scratch);

// The words that run it on another copy of its library.
Words with_library(const Runtime& ruby, const std::string& library);

Words with_small_core(const Runtime& ruby);

// stuck.rb, once it has settled.
class Scene : public Process {
 public:
  explicit Scene(Words ruby, int parked_fibers = 3);

  // What the program says of itself.
  const Json& own() const { return own_; }
  const std::string& id_of(const std::string& name) const {
    return own_["scene"].where("name", name)["id"].text();
  }

  Json fibers(const Words& options = {}) const;

  // Checks that every stack is the VM's own backtrace.
  void check_stacks(const Json& listing) const;

 private:
  Json own_;
};

}  // namespace biopsy::test
