#include "ruby/call_counter/profiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/numbers.h"
#include "ruby/call_counter/agent.h"
#include "ruby/call_counter/function_names.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;
using exact::Arena;
using exact::Phase;

enum MeasureIndex : uint8_t { kTimeIndex, kCallsIndex };

constexpr Duration kLongestBetweenCopies = 1s;
constexpr Duration kLongestCollection = 3s;

// The agent's tables at one time.
struct Tables {
  exact::Header header{};
  uint64_t time = 0;
  std::vector<exact::Node> nodes;
};

// A node as the recording has it.
struct Added {
  StackId stack = kEmptyStack;
  exact::Node node{};
};

class ExactProfiler : public Profiler {
 public:
  ExactProfiler(Target& target, const ProfileOptions& options, Recording& recording,
                Monitor& monitor)
      : target_(target),
        recording_(recording),
        focus_(options.focus),
        ruby_(target),
        modules_(target, options.symbols_file),
        layout_(find_vm_roots(target, ruby_, modules_).layout),
        names_(target, ruby_, modules_),
        agent_(std::in_place, target, ruby_, layout_, options, exact::Reach::kAllCalls, monitor) {
    recording.profile = Profile({kTime, {std::string(kCallsMeasure), "count"}});
    recording.method = Recording::Method::kExact;
    recording.mode = "wall";
    recording.period.reset();
  }

  // The tables are copied as they grow, since the process may exit at any moment.
  bool tick() override {
    const auto header = agent_->header();
    if (!header) {
      throw Error(fmt::format("biopsy was held up for {}, so the hooks removed themselves.",
                              format_duration(Duration(exact::kLease))));
    }
    if (header->phase == Phase::kFull) {
      throw Error("it has more distinct stacks, methods, fibers or calls than there is room for.",
                  "Narrow it with --focus, or shorten it.");
    }
    if (header->phase != Phase::kRecording) return false;
    names_.learn_some(*agent_, exact::FunctionNames::kAvoidCollections);
    if (const auto began = Clock::now(); began >= next_copy_) {
      copy_tables();
      const auto unnamed = std::ranges::find_if_not(
          tables_.nodes, [&](const exact::Node& node) { return names_.knows(node.function); });
      add_gains(unnamed - tables_.nodes.begin());
      next_copy_ =
          Clock::now() + std::min<Duration>((Clock::now() - began) * 10, kLongestBetweenCopies);
    }
    return true;
  }

  void meanwhile(Monitor& /*monitor*/) override {
    unless_gone([&] { agent_->renew_lease(); });
  }

  void finish(Monitor& monitor) override {
    unless_gone([&] { agent_->stop(); });
    const bool is_whole = copy_tables();
    if (is_whole) charge_open_frames();
    learn_remaining_names(monitor);
    add_gains(tables_.nodes.size());
    agent_->end();
    add_totals();
    add_notes(is_whole);
    agent_.reset();
  }

 private:
  // A process that is exiting refuses writes a little before its memory goes.
  template <typename Work>
  void unless_gone(const Work& work) {
    try {
      work();
    } catch (const Error& error) {
      write_failure_ = error.what();
    }
  }

  // A collection may not end soon, or at all while a debugger holds the process.
  void learn_remaining_names(Monitor& monitor) {
    const auto patient_until = Clock::now() + (target_.stands_still() ? 0s : kLongestCollection);
    while (names_.learn_some(*agent_, Clock::now() < patient_until
                                          ? exact::FunctionNames::kAvoidCollections
                                          : exact::FunctionNames::kRegardless)) {
      meanwhile(monitor);
    }
  }

  // False if they are gone, which leaves the last copy.
  bool copy_tables() try {
    const auto header = agent_->header();
    if (!header) return false;
    Tables tables{*header, header->ended != 0 ? header->ended : agent_->now(),
                  agent_->read<exact::Node>(offsetof(Arena, nodes), 0, header->last_node + 1)};
    std::vector<Duration>& known = recording_.call_durations;
    const auto durations =
        agent_->read<Duration>(offsetof(Arena, durations), known.size(), header->calls_ended);
    if (!agent_->header()) return false;
    tables_ = std::move(tables);
    known.insert(known.end(), durations.begin(), durations.end());
    return true;
  } catch (const Error&) {
    return false;
  }

  bool has_a_thread(Address context) const {
    const auto thread = target_.try_read<Address>(context + layout_.context_thread);
    return thread && target_.try_read<Address>(*thread + layout_.thread_context) == context;
  }

  // The time since each fiber's last event.
  void charge_open_frames() try {
    for (const exact::Fiber& fiber :
         agent_->read<exact::Fiber>(offsetof(Arena, fibers), 1, tables_.header.last_fiber + 1)) {
      if (fiber.node == 0 || fiber.node >= tables_.nodes.size()) continue;
      if (fiber.charged_until > tables_.time) continue;
      if (focus_.empty() && !has_a_thread(Address(fiber.context))) continue;
      const uint64_t elapsed = tables_.time - fiber.charged_until;
      const uint64_t collecting = std::min(fiber.collector_time, elapsed);
      tables_.nodes[fiber.node].own_time += elapsed - collecting;
      tables_.nodes[fiber.node].collector_time += collecting;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has just exited
  }

  // Adds what the first `count` nodes have gained since the last time.
  void add_gains(size_t count) {
    Profile& profile = recording_.profile;
    for (size_t index = 1; index < count; ++index) {
      const exact::Node& node = tables_.nodes[index];
      if (index == added_.size()) {
        if (node.parent >= index) throw Error(target_.name() + " has overwritten its profile.");
        const FrameId frame = profile.intern(names_.frame_of(node.function));
        added_.push_back({profile.extend(added_[node.parent].stack, frame)});
      }
      const StackId stack = added_[index].stack;
      const exact::Node was = std::exchange(added_[index].node, node);
      profile.add(stack, kTimeIndex, static_cast<double>(node.own_time - was.own_time));
      profile.add(stack, kCallsIndex, static_cast<double>(node.calls - was.calls));
      if (node.collector_time == was.collector_time) continue;
      profile.add(profile.extend(stack, profile.intern(kCollectorFrame)), kTimeIndex,
                  static_cast<double>(node.collector_time - was.collector_time));
    }
  }

  void add_totals() {
    const exact::Header& header = tables_.header;
    recording_.overhead = Duration((header.recorded_events * header.recorded_picoseconds +
                                    header.skipped_events * header.skipped_picoseconds) /
                                   1000);
    recording_.pause = agent_->pause();
  }

  void add_notes(bool is_whole) {
    const exact::Header& header = tables_.header;
    const std::string covered = format_duration(Duration(tables_.time - header.began));
    std::vector<std::string>& notes = recording_.notes;
    if (!is_whole) {
      notes.push_back(fmt::format(
          "This is the first {} only, copied while it ran, so counts may differ by the calls of "
          "that instant. The rest was gone before it could be read.",
          covered));
    } else if (header.phase == Phase::kFull) {
      notes.push_back(fmt::format("Counts are exact for the first {}.", covered));
    } else if (header.wants_stop == 0 && header.phase == Phase::kRecording) {
      notes.push_back(fmt::format("The hooks could not be told to stop, and will within {}: {}",
                                  format_duration(Duration(exact::kLease)), write_failure_));
    }
    if (!focus_.empty() && header.calls_begun == 0) {
      notes.push_back(fmt::format(
          "No call of '{}' began: it was not called, or there is no such method. Name the class "
          "or module that defines it, as a profile without --focus does.",
          focus_));
    } else if (header.calls_begun > header.calls_ended) {
      notes.push_back(fmt::format("The profile includes {} of '{}' that had not ended.",
                                  format_count(header.calls_begun - header.calls_ended, "call"),
                                  focus_));
    }
    notes.emplace_back("Times include the overhead.");
    if (!agent_->can_restore()) {
      notes.emplace_back(
          "This build of Ruby keeps the instructions that check for hooks, so calls stay slower "
          "until the process restarts.");
    }
    if (agent_->found_jit()) {
      notes.emplace_back(
          "Hooking calls made Ruby discard its JIT's code. It compiles again, and the old code "
          "keeps its room.");
    }
  }

  Target& target_;
  Recording& recording_;
  std::string focus_;
  Interpreter ruby_;
  Modules modules_;
  Layout layout_;
  exact::FunctionNames names_;
  std::optional<exact::Agent> agent_;
  Tables tables_;
  std::vector<Added> added_{Added()};
  Clock::time_point next_copy_;
  std::string write_failure_;
};

}  // namespace

std::unique_ptr<Profiler> open_exact_profiler(Target& target, const ProfileOptions& options,
                                              Recording& recording, Monitor& monitor) {
  exact::require_started(target);
  return std::make_unique<ExactProfiler>(target, options, recording, monitor);
}

}  // namespace biopsy::ruby
