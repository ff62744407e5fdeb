#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "commands/cli/live_screen.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/table.h"
#include "report/requests/requests_report.h"
#include "target/live_process.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/watch/trigger.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Kind = Option::Kind;

constexpr Duration kBetweenLooks = 250ms;
constexpr int kLooksInSilence = 4;

constexpr Option kWatch{"watch", Kind::kDuration, "TIME", "redraw it until Ctrl-C (1s)",
                        "",      std::nullopt,    "1s"};
constexpr Option kFailOn{"fail-on", Kind::kText, "age>TIME", "exit with 3 if a request is older"};
constexpr Option kValues =
    options::reworded(options::kValues, "show query strings, arguments and SQL's literals");
constexpr Option kChildren =
    options::reworded(options::kChildren, "its descendants too, in one list");

std::optional<Duration> longest_age(const Arguments& arguments) {
  const std::optional<std::string> condition = arguments.text(kFailOn);
  if (!condition) return std::nullopt;
  if (const auto age = parse_longest_age(*condition)) return age;
  throw UsageError(fmt::format("requests: --fail-on takes an age, not \"{}\".", *condition),
                   "Quote it, with a unit: --fail-on 'age>30s'");
}

class Survey {
 public:
  explicit Survey(Invocation& invocation)
      : invocation_(invocation),
        arguments_(invocation.arguments()),
        view_{arguments_.number(options::kCount), longest_age(arguments_)},
        root_(invocation.open_target()) {}

  std::unique_ptr<Report> run() {
    if (const auto interval = arguments_.duration(kWatch)) return watch(*interval);
    std::unique_ptr<RequestsReport> report = look();
    return view_.longest_age ? check(std::move(report), *view_.longest_age) : std::move(report);
  }

 private:
  using Identity = std::tuple<int, Address, uint64_t>;

  static std::set<Identity> unaged_in(const RequestsReport& report) {
    std::set<Identity> found;
    for (const auto& [pid, snapshot] : report.processes()) {
      for (const Request& each : snapshot.serving.requests) {
        if (each.age_is_least) found.emplace(pid, each.fiber, each.identity);
      }
    }
    return found;
  }

  // A request whose age is only a lower bound is not cleared until it has ended.
  std::unique_ptr<Report> check(std::unique_ptr<RequestsReport> report, Duration longest) {
    const auto end = Clock::now() + longest + kBetweenLooks;
    std::set<Identity> doubted = unaged_in(*report);
    for (int looks = 1; !report->found_failure(); ++looks) {
      if (doubted.empty() && blind_spot_.empty()) break;
      if (!blind_spot_.empty() && (looks > 1 || !root_->is_live())) {
        throw Error("cannot tell whether a request is too old. " + blind_spot_,
                    "`requests` without --fail-on shows what is known.");
      }
      if (looks == kLooksInSilence)
        invocation_.tell(
            "A request's age is unknown, so this waits for it to end or to pass the limit.");
      if (!root_->is_live() || (looks > 1 && last_look_ > end) ||
          !root_->let_run(kBetweenLooks, invocation_.monitor())) {
        throw Error("cannot tell whether a request is too old, since nothing records its age.",
                    "`requests` without --fail-on shows it.");
      }
      report = look();
      const std::set<Identity> still = unaged_in(*report);
      std::erase_if(doubted, [&](const Identity& each) { return !still.contains(each); });
    }
    return report;
  }

  std::unique_ptr<Report> watch(Duration interval) {
    if (!root_->is_live())
      throw UsageError("a core does not change, so --watch has nothing to see.");
    return redraw_until_failure(
        invocation_, [&] { return look(); }, [](const Report& report) { return report.document(); },
        [&] { return root_->let_run(interval, invocation_.monitor()); });
  }

  std::unique_ptr<RequestsReport> look() {
    const FiberOptions options{
        .reachability = false,
        .symbols_file = arguments_.text(options::kUnstripped).value_or(""),
        .requests = arguments_.has(kValues) ? RequestDetail::kValues : RequestDetail::kMasked,
        .serving_only = true};
    last_look_ = Clock::now();
    std::vector<RequestsReport::Process> processes;
    const auto read = [&](Target& target, int pid) {
      FiberLooks looks(invocation_.runtimes().detect(target), target, options,
                       invocation_.monitor());
      processes.push_back({pid, looks.look_once(&ages_[pid])});
      return ProcessResult();
    };
    std::vector<std::string> notes;
    if (arguments_.has(kChildren)) {
      notes = Cluster(invocation_, read).left_out();
    } else {
      const auto* process = dynamic_cast<const LiveProcess*>(root_.get());
      read(*root_, process != nullptr ? process->pid() : 0);
      const Serving& serving = processes[0].snapshot.serving;
      if (serving.requests.empty() && !serving.workers && has_workers(invocation_, *root_)) {
        notes.emplace_back("Its child processes may do the work. Add --children.");
      }
    }
    std::vector<std::string> gaps = notes;
    for (const auto& [pid, snapshot] : processes) {
      gaps.insert(gaps.end(), snapshot.serving.notes.begin(), snapshot.serving.notes.end());
    }
    if (std::ranges::none_of(processes,
                             [](const auto& each) { return each.snapshot.serving.is_server; })) {
      gaps.emplace_back("No known server or job runner was found.");
      notes.push_back(gaps.back() + " `fibers` shows each stack.");
    }
    blind_spot_ = gaps.empty() ? "" : gaps.front();
    return std::make_unique<RequestsReport>(std::move(processes), std::move(notes), view_);
  }

  Invocation& invocation_;
  const Arguments& arguments_;
  RequestsReport::View view_;
  std::unique_ptr<Target> root_;
  std::map<int, RequestAges> ages_;
  Clock::time_point last_look_;
  std::string blind_spot_;  // why the last look may have missed a request
};

}  // namespace

Command requests_command() {
  return {.name = "requests",
          .summary = "show what each thread is serving, and for how long",
          .details = R"(
Lists the requests and jobs that are under way, oldest first, with what each does
now and the application's innermost line. Says how many workers are busy, and
who holds and who waits for each pool of connections. It knows Rack, Puma, Rails,
Sidekiq, ActiveJob and Crystal's HTTP::Server.

  biopsy requests -p 4200 --children
  biopsy requests -p 4211 --fail-on 'age>30s')",
          .options = {options::kPid, options::kCore, options::kExecutable, options::kSysroot,
                      kChildren, kValues, kWatch, kFailOn, options::kCount, options::kUnstripped,
                      options::kMaxPause, options::kSkipCheck},
          .run = [](Invocation& invocation) { return Survey(invocation).run(); }};
}

}  // namespace biopsy
