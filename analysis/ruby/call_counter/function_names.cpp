#include "ruby/call_counter/function_names.h"

#include <cstddef>
#include <string>
#include <thread>
#include <utility>

#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby::exact {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestTurn = 50ms;
const Frame kUnnamedFrame{.function = "(name unknown)"};

}  // namespace

FunctionNames::FunctionNames(const Target& target, const Interpreter& ruby, const Modules& modules)
    : target_(target),
      ruby_(ruby),
      modules_(modules),
      roots_(find_vm_roots(target, ruby, modules)),
      frames_{kUnnamedFrame} {}

bool FunctionNames::learn_some(const Agent& agent, Care care) try {
  for (const auto deadline = Clock::now() + kLongestTurn; Clock::now() < deadline;) {
    const auto before = agent.header();
    if (!before || knows(before->last_function)) return false;
    if (care == kAvoidCollections && before->collections % 2 != 0) {
      std::this_thread::sleep_for(1ms);
      continue;
    }
    const size_t next = frames_.size();
    Frame frame = describe(agent.read<Function>(offsetof(Arena, functions), next, next + 1)[0]);
    const auto after = agent.header();
    if (after && (care == kRegardless || after->collections == before->collections)) {
      frames_.push_back(std::move(frame));
    }
  }
  return true;
} catch (const Error&) {
  return false;
}

// Nothing is cached, since what was read during a collection is read again.
Frame FunctionNames::describe(const Function& function) try {
  const Objects objects(target_, roots_.layout);
  // From 3.4 on, the table of symbols moves too.
  if (roots_.symbols && Names(objects, roots_.vm, roots_.symbols).of_id('+') != "+") {
    if (const Address moved = find_vm_roots(target_, ruby_, modules_).symbols) {
      roots_.symbols = moved;
    }
  }
  const Names names(objects, roots_.vm, roots_.symbols);
  if (function.kind == Function::kNamed) {
    const std::string name = names.of_id(function.code);
    if (name.empty()) return kUnnamedFrame;
    return {.function = names.prefix_of_owner(Address(function.owner)) + name};
  }
  Backtraces backtraces(objects, names, ruby_);
  const Backtraces::Place& place =
      backtraces.place_of({.iseq = Address(function.code), .method = Address(function.owner)});
  if (place.frame.function.empty()) return kUnnamedFrame;
  return place.is_primitive ? Frame{.function = place.frame.function} : place.frame;
} catch (const Error&) {
  return kUnnamedFrame;
}

}  // namespace biopsy::ruby::exact
