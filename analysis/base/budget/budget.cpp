#include "base/budget/budget.h"

#include <atomic>

namespace biopsy {
namespace {

std::atomic<Budget*> current_budget = nullptr;

}  // namespace

Budget::Scope::Scope(Budget& budget) : earlier_(current_budget.exchange(&budget)) {}

Budget::Scope::~Scope() {
  current_budget = earlier_;
}

Budget& Budget::current() {
  Budget* budget = current_budget;
  return budget != nullptr ? *budget : unlimited();
}

Budget& Budget::unlimited() {
  static Budget budget;
  return budget;
}

}  // namespace biopsy
