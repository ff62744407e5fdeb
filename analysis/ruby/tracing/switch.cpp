#include "ruby/tracing/switch.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "base/numbers.h"
#include "ruby/injection/resident_script.h"
#include "ruby/tracing/tracer.h"
#include "target/live_process.h"

namespace biopsy::ruby {
namespace {

using std::chrono::milliseconds;

constexpr const char* kSection = "alloc";
constexpr std::string_view kIdleFunction = "rb_gc_count";  // any that changes nothing
constexpr Duration kLoadingTheScript = milliseconds(10);
constexpr uint64_t kLargestLimit = uint64_t{1} << 60;  // still a Fixnum

// As tracing.rb numbers them. After kOn, each is why tracing ended or was refused.
enum class State : uint8_t {
  kOff,
  kOn,
  kTime,
  kSize,
  kCompaction,
  kRactors,
  kNoWatcher,
  kNoSize,
  kNoRoom  // set from outside
};
enum Variable : uint8_t { kState, kDeadline, kMaxBytes };

// The step after each call. It leads nowhere, unless `off` has pointed it at malloc_trim: the sites
// were malloc's, and would stay resident. Gives that pointer.
Address add_trim(const Interpreter& ruby, InjectedPages& pages, JobBuilder& job,
                 Address /*result*/) {
  const Address idle = ruby.require(kIdleFunction);
  const Address function = pages.reserve();
  pages.injector().write(function, InjectedPages::bytes_of(idle));
  job.add_step({Operand::word_at(function), {0}});
  job.add_clean_up(Injector::Routine::Step::store(idle, function));
  return function;
}

ResidentScript::Definition definition() {
  return {.name = "tracing 4",
          .source =
#include "tracing.rb.inc"
              ,
          .variables = {"$biopsy_tracing_state", "$biopsy_tracing_deadline",
                        "$biopsy_tracing_max_bytes"},
          .needs_objspace = true};
}

uint64_t as_integer(State state) {
  return static_cast<uint64_t>(state) << 1 | 1;
}

State state_of(const std::optional<ResidentScript>& script) {
  return script ? static_cast<State>(script->variable(kState)) : State::kOff;
}

const char* why_it_ended(State state) {
  switch (state) {
    case State::kOn:
      return "the program stopped it";
    case State::kTime:
      return "its time was up";
    case State::kSize:
      return "the process had grown by --max-size";
    case State::kCompaction:
      return "the program was about to compact its heap";
    case State::kRactors:
      return "the program was about to start a Ractor";
    case State::kNoRoom:
      return "the process was running out of memory or address space";
    case State::kNoWatcher:
      return "the thread that kept its limit was killed, or could not start";
    default:
      return nullptr;
  }
}

Error refusal(State state, const Target& target, const Interpreter& ruby) {
  switch (state) {
    case State::kCompaction:
      return Error(fmt::format("{} has GC.auto_compact on, and before 3.4 compaction corrupts "
                               "traced sites and can crash Ruby; this is {}.",
                               target.name(), ruby.version()),
                   "`heap diff` finds growth without tracing.");
    case State::kRactors:
      return Error(fmt::format("{} has several Ractors, with which tracing gives wrong sites and "
                               "can crash Ruby.",
                               target.name()),
                   "`heap diff` finds growth without tracing.");
    case State::kNoSize:
      return Error(target.name() + " cannot read its own size from /proc/self/status.",
                   "Use --for instead of --max-size.");
    default:
      return Error(target.name() + " cannot start a thread to keep the limit, so tracing is off.",
                   "Leave out --for and --max-size, and end it with `tracing off`.");
  }
}

void add_limits(TracingStatus& status, const Target& target, const ResidentScript& script) {
  const auto now = target.monotonic_time();
  if (const uint64_t deadline = script.variable(kDeadline); deadline != 0 && now) {
    constexpr uint64_t kLatest = std::chrono::duration_cast<milliseconds>(Duration::max()).count();
    status.ends_in = std::max<Duration>(milliseconds(std::min(deadline, kLatest)) - *now, {});
  }
  if (const uint64_t bytes = script.variable(kMaxBytes)) status.max_bytes = bytes;
}

struct Answer {
  State state;
  Duration pause;
  bool is_limited = false;  // by the room that the process has
};

Answer ask(Target& target, const Interpreter& ruby, const std::string& call, Monitor& monitor) {
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  ResidentScript::Definition wanted = definition();
  wanted.native.add = std::bind_front(add_trim, std::cref(ruby));
  auto script = ResidentScript::find_or_install(target, ruby, wanted, *injector);
  if (const auto trim = call == "off" ? ruby.find("malloc_trim") : std::nullopt) {
    injector->write(script.native_data(), InjectedPages::bytes_of(*trim));
  }
  const bool is_limited =
      call.starts_with("on") &&
      dynamic_cast<LiveProcess&>(target).limit_tracing(
          {script.address_of_variable(kState), as_integer(State::kOn), as_integer(State::kNoRoom)});
  try {
    const auto state =
        static_cast<State>(script.call("::BiopsyTracing." + call, *injector, monitor));
    const Duration pause =
        target.stands_still() ? Duration() : injector->pause() + script.time_taken();
    target.safeguards().warn_if_over(pause, monitor);
    return {state, pause, is_limited};
  } catch (const ResidentScript::Raised& raised) {
    if (raised.exception() == "LoadError") {
      throw Error(target.name() + " cannot load objspace, the part of Ruby that traces.",
                  "Put this Ruby's objspace.so back in a folder of its $LOAD_PATH.");
    }
    // Any Ractor may take the job, and only the main one may evaluate it.
    if (raised.exception() != "Ractor::IsolationError") throw;
    throw refusal(State::kRactors, target, ruby);
  }
}

// The thread that keeps a limit gets a stack, and an arena of malloc's, which is mapped twice over
// to align it.
void check_cost(const Target& target, const TracingRequest& request) {
  target.check_stop(kLoadingTheScript);
  const bool has_thread = request.lasts || request.max_bytes;
  target.check_needs({.memory = 16 << 20}, "tracing " + target.name());
  target.check_needs({.tasks = has_thread ? 1U : 0U,
                      .descriptors = 1,
                      .address_space = has_thread ? 132U << 20 : 1U << 20},
                     "tracing " + target.name() + (has_thread ? " with --for or --max-size" : ""));
}

void check_request(const TracingRequest& request) {
  for (const std::string& section : request.sections) {
    if (section == kSection) continue;
    throw UsageError(fmt::format("Ruby has no tracing section '{}'.", section),
                     "Its only one is alloc. For its threads and fibers, use `tracing record`.");
  }
  if (!request.to.empty()) {
    throw UsageError("Ruby keeps allocation sites in memory, so --to has nothing to write.",
                     "Save them with `tracing off --dump FILE`.");
  }
}

// To the script, 0 is no limit.
uint64_t as_limit(uint64_t number) {
  return std::clamp<uint64_t>(number, 1, kLargestLimit);
}

}  // namespace

TracingStatus tracing_status(Target& target, Monitor& /*monitor*/) {
  const Interpreter ruby(target);  // refuses a release that is too old
  const auto script = ResidentScript::find(target, definition());
  const State state = state_of(script);
  const Tracer tracer = read_tracer(target);
  const bool is_ours = state == State::kOn && tracer.starts > 0;

  TracingStatus status;
  status.available = true;
  if (tracer.starts > 0) status.sections = {kSection};
  if (is_ours) {
    add_limits(status, target, *script);
  } else if (const char* reason = why_it_ended(state)) {
    status.notes.push_back(fmt::format("The last `tracing on` ended because {}.", reason));
  }
  if (tracer.starts > (is_ours ? 1 : 0)) {
    status.notes.emplace_back(
        "The program has started allocation tracing itself. That stays on, with its sites, until "
        "the program stops it.");
  } else if (tracer.starts == 0 && tracer.sites > 0) {
    status.notes.push_back(fmt::format(
        "Earlier tracing left {}, which a dump may show for the wrong objects. `tracing off` "
        "clears them.",
        format_count(tracer.sites, "stale site")));
  }
  return status;
}

TracingStatus tracing_on(Target& target, const TracingRequest& request, Monitor& monitor) {
  check_request(request);
  const Interpreter ruby(target);
  check_cost(target, request);
  const uint64_t lasts =
      request.lasts ? as_limit(std::chrono::ceil<milliseconds>(*request.lasts).count()) : 0;
  const uint64_t max_bytes = request.max_bytes ? as_limit(*request.max_bytes) : 0;
  const Answer answer = ask(target, ruby, fmt::format("on({}, {})", lasts, max_bytes), monitor);
  if (answer.state != State::kOn) throw refusal(answer.state, target, ruby);

  TracingStatus result = tracing_status(target, monitor);
  result.pause = answer.pause;
  if (answer.is_limited) {
    result.notes.emplace_back(
        "The sites take memory in the process, which has a limit. Tracing ends by itself, and "
        "clears them, once they take a quarter of the room that is free now, or that room runs "
        "short.");
  }
  if (!ruby.is_at_least(3, 4)) {
    result.notes.push_back(fmt::format(
        "Ruby {} cannot trace through a compaction, so tracing ends if the program asks for one.",
        ruby.version()));
  }
  return result;
}

std::optional<TracingLoad> tracing_load(const Target& target) {
  constexpr uint64_t kBytesOfASite = 160;  // with its row in a table that has just doubled
  const Tracer tracer = read_tracer(target);
  if (!tracer.count) return std::nullopt;
  TracingLoad load{tracer.count, kBytesOfASite};
  if (!tracer.recorder || tracer.starts != 1) return load;  // the program's own tracing goes on
  load.active = target.read<Address>(tracer.recorder);
  load.idle = Interpreter(target).require(kIdleFunction);
  const std::vector<Mapping> mappings = target.mappings();
  const Mapping* code = find_mapping(mappings, load.active);
  if (code != nullptr && code->executable && code->path.ends_with("/objspace.so")) {
    load.recorder = tracer.recorder;
  }
  return load;
}

TracingStatus tracing_off(Target& target, Monitor& monitor) {
  const Interpreter ruby(target);
  const Tracer tracer = read_tracer(target);
  const bool has_stale_sites = tracer.starts == 0 && tracer.sites > 0;
  Duration pause{};
  if (has_stale_sites || state_of(ResidentScript::find(target, definition())) == State::kOn) {
    target.check_stop(milliseconds(1));
    pause = ask(target, ruby, "off", monitor).pause;
  }
  TracingStatus result = tracing_status(target, monitor);
  result.pause = pause;
  return result;
}

}  // namespace biopsy::ruby
