#include "ruby/call_counter/call_timer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>

#include "ruby/call_counter/agent.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {
namespace {

using exact::kMostDurations;

class AimedTimer : public CallTimer {
 public:
  AimedTimer(Target& target, const std::string& method, Monitor& monitor)
      : ruby_(target),
        agent_(target, ruby_, find_vm_roots(target, ruby_, Modules(target)).layout,
               {.focus = method}, exact::Reach::kFocusAlone, monitor) {
    const auto header = agent_.header();
    if (header && header->methods_named == 0) {
      throw Error(fmt::format("{} has loaded no method '{}' that is written in Ruby with `def`.",
                              target.name(), method),
                  "Give its original name, and the class or module that defines it. `biopsy "
                  "profile --focus` takes a C method too.");
    }
    if (header && header->methods_named > exact::kMostAims) {
      throw Error(fmt::format("'{}' names {} methods, and at most {} can be timed.", method,
                              header->methods_named, exact::kMostAims),
                  "Name its class too, as in 'Shop::Cart#total'.");
    }
  }

  void keep_alive() override { agent_.renew_lease(); }

  std::optional<std::vector<Duration>> take_calls() override {
    const auto before = agent_.header();
    if (!is_whole(before)) return std::nullopt;
    std::vector<Duration> calls;
    for (uint64_t next = taken_; next < before->calls_ended; next = taken_ + calls.size()) {
      const uint64_t first = next % kMostDurations;
      const uint64_t end = std::min<uint64_t>(first + before->calls_ended - next, kMostDurations);
      const auto part = agent_.read<Duration>(offsetof(exact::Arena, durations), first, end);
      calls.insert(calls.end(), part.begin(), part.end());
    }
    if (!is_whole(agent_.header())) return std::nullopt;
    taken_ += calls.size();
    return calls;
  }

 private:
  // False once the ring of durations has run over what is yet to be taken.
  bool is_whole(const std::optional<exact::Header>& header) const {
    return header && header->phase == exact::Phase::kRecording &&
           header->calls_ended - taken_ < kMostDurations;
  }

  Interpreter ruby_;
  exact::Agent agent_;
  uint64_t taken_ = 0;
};

}  // namespace

std::unique_ptr<CallTimer> open_call_timer(Target& target, const std::string& method,
                                           Monitor& monitor) {
  exact::require_started(target);
  return std::make_unique<AimedTimer>(target, method, monitor);
}

}  // namespace biopsy::ruby
