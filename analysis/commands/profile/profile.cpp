#include <fmt/core.h>

#include "commands/cli/live_screen.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "commands/profile/profile_view.h"
#include "commands/recording.h"
#include "commands/table.h"
#include "report/profile/profile_report.h"
#include "report/render/plain_text.h"
#include "workflows/profile/profile_run.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Kind = Option::Kind;
using Mode = ProfileOptions::Mode;
using Split = ProfileFilter::Split;

constexpr uint64_t kHighestRate = 10'000;
constexpr Duration kExactDuration = 10s;

constexpr Option kRate{"rate", Kind::kNumber, "N", "samples a second (100)"};
constexpr Option kMode{"mode", Kind::kText, "MODE",
                       "cpu (the default), or wall to count waiting too"};
constexpr Option kParked{"parked", Kind::kFlag, "", "wall mode, with parked fibers too"};
constexpr Option kChildren = options::reworded(
    options::kChildren, "all its descendants too, also those that start meanwhile");
constexpr Option kTop{"top", Kind::kFlag, "", "show the table each second while recording"};
constexpr Option kExact{"exact", Kind::kFlag, "",
                        "count and time every call, for 10s without -d (Ruby)"};
constexpr Option kCalls{"calls", Kind::kNumber, "N",
                        "with --exact, stop after N calls of --focus, and time each"};

Mode mode_of(const Arguments& arguments, bool by_request) {
  const bool is_wall = arguments.has(kParked) || arguments.has(kExact) || by_request;
  const std::string mode = arguments.text(kMode).value_or(is_wall ? "wall" : "cpu");
  if (mode != "cpu" && mode != "wall") {
    throw UsageError(fmt::format("profile: --mode takes cpu or wall, not \"{}\".", mode));
  }
  if (mode == "cpu" && arguments.has(kParked)) {
    throw UsageError("profile: a parked fiber takes no CPU, so --parked cannot go with --mode cpu.",
                     "Leave out one of them.");
  }
  if (mode == "cpu" && arguments.has(kExact)) {
    throw UsageError("profile: --exact times calls by the wall clock.", "Leave out --mode cpu.");
  }
  if (by_request && (mode == "cpu" || arguments.has(kExact))) {
    throw UsageError("profile: --by request samples wall time, and shows the CPU's part of that.",
                     "Leave out --mode cpu and --exact.");
  }
  return mode == "cpu" ? Mode::kCpu : Mode::kWall;
}

void check_exact_options(const Arguments& arguments, const std::string& focus) {
  for (const Option& option : {kRate, kParked, kTop}) {
    if (arguments.has(kExact) && arguments.has(option)) {
      throw UsageError(
          fmt::format("profile: --exact takes no samples, so it has no use for --{}.", option.name),
          "Leave out one of them.");
    }
  }
  if (!arguments.has(kCalls)) return;
  if (!arguments.has(kExact) || focus.empty()) {
    throw UsageError("profile: --calls counts the calls of one method, with --exact and --focus.",
                     "For example: --exact --focus 'OrdersController#create' --calls 5");
  }
  if (arguments.has(kChildren)) {
    throw UsageError("profile: --calls counts in one process.", "Leave out --children.");
  }
  if (arguments.number(kCalls) == 0) throw UsageError("profile: --calls takes 1 or more.");
}

ProfileOptions options_of(const Arguments& arguments, const ProfileReport::View& view) {
  check_exact_options(arguments, view.filter.focus);
  const uint64_t rate = arguments.number(kRate).value_or(ProfileOptions().rate);
  if (rate == 0 || rate > kHighestRate) {
    throw UsageError(fmt::format("profile: --rate takes 1 to {}, not {}.", kHighestRate, rate));
  }
  return {.mode = mode_of(arguments, view.filter.split == Split::kRequest),
          .rate = static_cast<uint32_t>(rate),
          .parked_fibers = arguments.has(kParked),
          .tells_fibers_apart =
              view.filter.split == Split::kFiber || view.filter.split == Split::kThread,
          .by_request = view.filter.split == Split::kRequest,
          .symbols_file = arguments.text(options::kUnstripped).value_or(""),
          .focus = view.filter.focus,
          .most_calls = arguments.number(kCalls)};
}

// Not on standard output, which is the report's.
void show_top(FrontEnd& front_end, const Document& table) {
  constexpr auto kStream = FrontEnd::Stream::kProgress;
  StringSink screen;
  write_text(table, front_end.is_terminal(kStream) ? colour_for(front_end) : Colour::kOff, screen);
  show_screen(front_end, kStream, screen.text());
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const ProfileReport::View view = profile_view(arguments);
  ProfileRun run{
      .plan = {.options = options_of(arguments, view),
               .is_exact = arguments.has(kExact),
               .tells_processes_apart = view.filter.split == Split::kProcess},
      .duration = recording_duration(
          arguments, arguments.has(kExact) ? std::optional(kExactDuration) : std::nullopt),
      .with_children = arguments.has(kChildren)};
  bool has_shown = false;
  if (arguments.has(kTop)) {
    run.show_so_far = [&](const Recording& recording) {
      show_top(invocation.front_end(), describe_top(recording, view));
      has_shown = true;
    };
  }
  run.is_started_by_us = !invocation.arguments().program().empty();
  Recording recording = record_profile(invocation, run);
  if (has_shown) show_screen(invocation.front_end(), FrontEnd::Stream::kProgress, "");
  if (recording.pause) invocation.add_pause(*recording.pause);
  return std::make_unique<ProfileReport>(std::move(recording), view);
}

}  // namespace

Command profile_command() {
  return {.name = "profile",
          .summary = "show where the time goes",
          .details = R"(
Samples the stacks of a running process, or of a program that it starts, and
lists the functions and the gems or shards that take the time. With --exact it
counts and times every call of a Ruby process instead, which slows it meanwhile.
Under a JIT that takes --skip-check jit.

  biopsy profile -p 4211 -d 30s -o flame.svg
  biopsy profile -p 4200 --children -d 10s --by request
  biopsy profile --rate 1000 -- bundle exec rake import)",
          .options = profile_view_options(
              {options::kPid, options::kRecordFor, kRate, kMode, kParked, kChildren, kTop, kExact,
               kCalls, options::kUnstripped, options::kMaxPause, options::kSkipCheck}),
          .exports = profile_exports(),
          .takes_program = true,
          .run = run};
}

}  // namespace biopsy
