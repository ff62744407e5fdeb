#include "commands/cli/shared_options.h"
#include "commands/recording.h"
#include "commands/table.h"
#include "fibers/cpu_time/probe.h"
#include "report/tracing/usage_report.h"
#include "runtime/abilities.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr Duration kLookInterval = std::chrono::milliseconds(1);

constexpr Option kBy{"by", Kind::kText, "name", "add up the fibers that share a name"};
constexpr Option kTimeline{
    "timeline", Kind::kText,
    "FILE",     "also write a timeline for Perfetto, in Chrome's trace format",
    "",         Format::kTimeline};
constexpr Option kSample{"sample", Kind::kFlag, "", "sample even a build that has tracing"};

// A meter, and the report of what it has measured.
class Measurement {
 public:
  explicit Measurement(Invocation& invocation)
      : invocation_(invocation),
        view_(view_of(invocation.arguments())),
        timeline_(invocation.writes(Format::kTimeline) ? std::make_unique<Timeline>() : nullptr),
        meter_(timeline_ ? std::function([this](const Slice& slice) { timeline_->add(slice); })
                         : nullptr) {}

  UsageMeter& meter() { return meter_; }

  std::unique_ptr<Report> report(Usage usage) {
    if (usage.pause) invocation_.add_pause(*usage.pause);
    return std::make_unique<UsageReport>(std::move(usage), view_, std::move(timeline_));
  }

 private:
  static UsageReport::View view_of(const Arguments& arguments) {
    const std::string by = arguments.text(kBy).value_or("address");
    if (by != "name" && by != "address") {
      throw UsageError("tracing: --by takes \"name\" or \"address\".");
    }
    return {by == "name" ? UsageGrouping::kByName : UsageGrouping::kByAddress,
            arguments.number(options::kCount)};
  }

  Invocation& invocation_;
  UsageReport::View view_;
  std::unique_ptr<Timeline> timeline_;
  UsageMeter meter_;
};

std::unique_ptr<UsageProbe> open_probe(const Invocation& invocation, Target& target) {
  const Arguments& arguments = invocation.arguments();
  const Runtime& runtime = invocation.runtimes().detect(target);
  if (const auto* events = runtime.find<SchedulerEvents>();
      events != nullptr && !arguments.has(kSample)) {
    if (auto probe = events->tap_events(target, invocation.monitor())) return probe;
  }
  return runtime.require<UsageSampler>(target).sample_usage(
      target, arguments.text(options::kUnstripped).value_or(""), invocation.monitor());
}

std::unique_ptr<Report> record(Invocation& invocation) {
  const std::optional<Duration> duration = recording_duration(invocation.arguments());
  Measurement measurement(invocation);
  const std::unique_ptr<Target> target = invocation.open_target();
  if (!target->is_live()) throw UsageError("a core does not run, so there is nothing to record.");
  const std::unique_ptr<UsageProbe> probe = open_probe(invocation, *target);
  invocation.announce_recording(*target, duration);

  // From the first look, since a debugger takes a moment to let the program go.
  std::optional<Clock::time_point> start;
  Duration last_look{};
  const auto look = [&] {
    const Clock::time_point now = Clock::now();
    if (!start) start = now;
    probe->look(measurement.meter(), last_look = now - *start);
    return true;
  };
  target->run_with({.interval = kLookInterval, .jittered = true, .tick = look}, duration,
                   invocation.monitor());
  Usage usage = probe->finish(measurement.meter(), last_look, invocation.monitor());
  usage.source = target->name();
  return measurement.report(std::move(usage));
}

std::unique_ptr<Report> report_file(Invocation& invocation) {
  Measurement measurement(invocation);
  const auto& events = invocation.runtimes().any<SchedulerEvents>();
  return measurement.report(events.read_trace(invocation.arguments().operands().front(),
                                              measurement.meter(), invocation.monitor()));
}

}  // namespace

Command tracing_record_command() {
  return {.name = "tracing record",
          .summary = "show which fiber takes the CPU",
          .details = R"(
Watches a process for a while, and lists each fiber's active time, switches,
longest run and time spent waiting for a thread. In Crystal built with -Dtracing
it switches the tracing on, and off again whatever happens. Any other Crystal
build, and Ruby, it samples 1,000 times a second with no stop.

  biopsy tracing record -p 4211 -d 10s --timeline timeline.json)",
          .options = {options::kPid, options::kRecordFor, kBy, options::kCount, kTimeline, kSample,
                      options::kUnstripped, options::kMaxPause, options::kSkipCheck},
          .exports = {Format::kTimeline},
          .run = record};
}

Command tracing_report_command() {
  return {.name = "tracing report",
          .operands = "FILE",
          .least_operands = 1,
          .most_operands = 1,
          .summary = "the same from a Crystal trace",
          .details = R"(
Reads a trace with the sched section, from `tracing on` or CRYSTAL_TRACE, as a
stream: FILE may be of any size, compressed, or - for standard input.

  biopsy tracing report /tmp/trace.log --by name)",
          .options = {kBy, options::kCount, kTimeline},
          .exports = {Format::kTimeline},
          .run = report_file};
}

}  // namespace biopsy
