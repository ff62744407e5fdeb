#include "report/requests/serving_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/verdicts/verdicts.h"
#include "report/fibers/fiber_text.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

constexpr size_t kLongestCell = 110;
constexpr Duration kLongWork = std::chrono::seconds(5);

std::string name_or_kind(const Request& request) {
  if (!request.name.empty()) return request.name;
  return request.kind == Request::Kind::kJob ? "a job" : "a request";
}

std::string describe_request(const Request& request) {
  if (!request.method.empty()) {
    return fmt::format("{} {} {}", request.method, shorten(request.path, kLongestCell),
                       request.name);
  }
  std::string text = name_or_kind(request);
  if (request.arguments) text += "(" + shorten(join(*request.arguments, ", "), kLongestCell) + ")";
  return text + " " + request.job_id;
}

bool is_blocked(const Fiber& fiber) {
  return fiber.state == Fiber::State::kWaiting;
}

}  // namespace

std::string describe_age(const Request& request) {
  if (!request.age_is_least) return format_duration(request.age);
  return request.age > Duration() ? "≥ " + format_duration(request.age) : "unknown";
}

ServingText::ServingText(const FiberSnapshot& snapshot) : snapshot_(snapshot) {
  const Serving& serving = snapshot.serving;
  if (serving.requests.empty() && serving.pools.empty()) return;
  for (const Fiber& fiber : snapshot.fibers) fibers_[fiber.id] = &fiber;
  for (const Request& request : serving.requests) requests_[request.fiber] = &request;
  for (const Pool& pool : serving.pools) {
    for (const Address waiter : pool.waiters) awaited_pools_[waiter] = &pool;
  }
}

std::string ServingText::label_of(Address fiber) const {
  if (requests_.contains(fiber)) return name_or_kind(*requests_.at(fiber));
  return fibers_.contains(fiber) ? biopsy::label_of(*fibers_.at(fiber)) : to_string(fiber);
}

std::string ServingText::describe_fibers(const std::vector<Address>& ids) const {
  std::map<std::string, size_t> counts;
  for (const Address id : ids) ++counts[label_of(id)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [label, count] : counts) {
    parts.push_back(count == 1 ? label : fmt::format("{} × {}", count, label));
  }
  return shorten(join(parts, ", "), kLongestCell);
}

std::string ServingText::describe_wait(const Request& request, const Wait& wait) const {
  using Kind = Wait::Kind;
  const std::string holder = wait.depends_on ? ", held by " + label_of(wait.depends_on) : "";
  if (awaited_pools_.contains(request.fiber)) {
    const Pool& pool = *awaited_pools_.at(request.fiber);
    return "waits for the pool " + pool.name +
           (pool.holders.empty() ? "" : ", held by " + describe_fibers(pool.holders));
  }
  if (wait.kind == Kind::kGvl) return "waits for the GVL" + holder;
  if (wait.kind == Kind::kMutex) return "waits for a lock" + holder;
  if (wait.kind == Kind::kNative) return wait.detail;
  if (wait.kind == Kind::kSleep) return "sleeps" + (wait.detail.empty() ? "" : ", " + wait.detail);

  std::string what = request.peer.empty() ? request.host : request.peer;
  if (!request.host.empty() && what != request.host) what = request.host + " (" + what + ")";
  if (what.empty()) {
    const bool needs_kind =
        wait.detail.empty() || (wait.kind != Kind::kIo && wait.kind != Kind::kOther);
    what = !needs_kind
               ? wait.detail
               : std::string(name_of(wait.kind)) + (wait.detail.empty() ? "" : ": " + wait.detail);
  }
  return "waits for " + what + holder + (wait.is_untimed ? ", with no timeout" : "");
}

std::string ServingText::doing(const Request& request) const {
  if (request.has_ended) return "ended while it was read";
  const Fiber& fiber = fiber_of(request);
  std::string text = "unknown";
  if (fiber.wait) {
    text = describe_wait(request, *fiber.wait);
  } else if (fiber.state == Fiber::State::kRunning) {
    text = "runs";
  } else if (fiber.state == Fiber::State::kRunnable) {
    const auto holder = std::ranges::find_if(snapshot_.threads, &FiberThread::holds_gvl);
    const bool has_gvl = holder != snapshot_.threads.end() && holder->running != fiber.id;
    text =
        has_gvl ? "waits for the GVL, held by " + label_of(holder->running) : "waits for its turn";
  }
  if (fiber.stuck == Fiber::Stuck::kDeadlock) text = "is in a deadlock: " + text;
  if (!request.sql.empty()) return text + ": " + request.sql;
  return request.is_in_database ? text + ", in a query" : text;
}

std::vector<Column> ServingText::columns() {
  return {{"Age", Column::Align::kRight}, {"Request"}, {"Doing"}, {"At"}};
}

std::vector<Cell> ServingText::row_of(const Request& request) const {
  const Fiber& fiber = fiber_of(request);
  const Frame* frame = innermost_user_frame(snapshot_.stack_of(fiber));
  const bool is_stuck = fiber.stuck == Fiber::Stuck::kDeadlock;
  return {describe_age(request), Cell(std::string(trim(describe_request(request))), Style::kStrong),
          Cell(shorten(doing(request), kLongestCell), is_stuck ? Style::kAlarm : Style::kPlain),
          frame != nullptr ? fmt::format("{}:{}", base_name(frame->file), frame->line) : ""};
}

std::string ServingText::describe_pool(const Pool& pool) const {
  std::string text = fmt::format("The pool {} is used up", pool.name);
  if (!pool.holders.empty()) text += " by " + describe_fibers(pool.holders);
  const auto oldest = std::ranges::find_if(snapshot_.serving.requests, [&](const Request& each) {
    return std::ranges::count(pool.holders, each.fiber) > 0;
  });
  if (oldest != snapshot_.serving.requests.end()) {
    const bool has_age = !oldest->age_is_least || oldest->age > Duration();
    text += fmt::format(". {}{} {}", has_age ? "The oldest is " : "One",
                        has_age ? describe_age(*oldest) + " old, and" : "",
                        shorten(doing(*oldest), kLongestCell));
  }
  if (pool.waiters.empty()) return text + ".";
  return fmt::format("{}. Waiting for it: {}.", text, describe_fibers(pool.waiters));
}

std::vector<Line> ServingText::shortages() const {
  std::vector<Line> lines;
  for (const Pool& pool : snapshot_.serving.pools) {
    const auto serves = [&](Address fiber) { return requests_.contains(fiber); };
    if (pool.in_use >= pool.size &&
        (!pool.waiters.empty() || std::ranges::any_of(pool.holders, serves))) {
      lines.emplace_back(describe_pool(pool), pool.waiters.empty() ? Style::kPlain : Style::kAlarm);
    }
  }
  for (const std::vector<Address>& cycle : snapshot_.deadlocks) {
    if (std::ranges::none_of(cycle, [&](Address id) { return requests_.contains(id); })) continue;
    lines.emplace_back("In a deadlock: " + describe_fibers(cycle) + ".", Style::kAlarm);
  }
  return lines;
}

bool ServingText::is_saturated() const {
  const Serving& serving = snapshot_.serving;
  const auto is_old = [&](Address fiber) {
    return requests_.contains(fiber) && requests_.at(fiber)->age > kLongWork;
  };
  const auto& workers = serving.workers;
  const auto has_queue = [](const ListenQueue& each) { return each.length > 0; };
  const bool is_behind =
      workers && workers->busy.size() >= workers->size &&
      std::ranges::all_of(workers->busy, is_old) &&
      (workers->queued > 0 ||
       (serving.listeners && std::ranges::any_of(*serving.listeners, has_queue)));
  return is_behind || std::ranges::any_of(serving.pools, [&](const Pool& pool) {
           return !pool.waiters.empty() && std::ranges::any_of(pool.holders, is_old);
         });
}

std::vector<Line> describe_workers(std::span<const ServingText> processes) {
  Workers sum;
  size_t blocked = 0;
  std::map<std::string, ListenQueue> queues;  // which the workers of a cluster share
  for (const ServingText& process : processes) {
    const Serving& serving = process.snapshot().serving;
    for (const ListenQueue& each : serving.listeners.value_or(std::vector<ListenQueue>())) {
      if (each.length > 0) queues[each.address] = each;
    }
    if (!serving.workers) continue;
    sum.size += serving.workers->size;
    sum.queued += serving.workers->queued;
    for (const Request& request : serving.requests) {
      if (std::ranges::count(serving.workers->busy, request.fiber) == 0) continue;
      sum.busy.push_back(request.fiber);
      blocked += is_blocked(process.fiber_of(request)) ? 1 : 0;
    }
  }
  std::vector<Line> lines;
  if (sum.size > 0) {
    const size_t busy = sum.busy.size();
    const std::string state = blocked == 0      ? "busy"
                              : blocked == busy ? "blocked"
                                                : fmt::format("busy, {} of them blocked", blocked);
    lines.emplace_back(fmt::format("{} of {} {} {}.", busy, format_count(sum.size, "worker"),
                                   busy == 1 ? "is" : "are", state),
                       busy >= sum.size ? Style::kAlarm : Style::kStrong);
  }
  if (sum.queued > 0) {
    lines.emplace_back("Waiting for a worker: " + format_count(sum.queued, "request") + ".",
                       Style::kAlarm);
  }
  for (const auto& [address, queue] : queues) {
    lines.emplace_back(fmt::format("The listen backlog of {} holds {}, of at most {}.", address,
                                   format_count(queue.length, "connection"), queue.limit),
                       Style::kAlarm);
  }
  return lines;
}

Document describe_serving(const FiberSnapshot& snapshot) {
  constexpr size_t kMostRows = 10;
  const std::vector<Request>& requests = snapshot.serving.requests;
  if (requests.empty()) return {};
  const ServingText text(snapshot);
  Paragraph summary{describe_workers({&text, 1})};
  std::ranges::move(text.shortages(), std::back_inserter(summary.lines));
  summary.lines.emplace_back("`requests` has their paths, arguments and SQL.", Style::kFaint);
  Table table{ServingText::columns()};
  for (const Request& each : first(requests, kMostRows)) table.rows.push_back(text.row_of(each));
  if (requests.size() > kMostRows)
    table.rows.push_back(more_row(table, 1, requests.size() - kMostRows));
  return {std::move(summary), std::move(table)};
}

}  // namespace biopsy
