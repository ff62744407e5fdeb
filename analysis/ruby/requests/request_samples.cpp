#include "ruby/requests/request_samples.h"

#include <algorithm>
#include <bit>

#include "frameworks/activity.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kMostHeld = 100;
constexpr size_t kMostStatements = 1000;
constexpr size_t kMostThreads = 4096;
constexpr const char* kUnnamed = "(the server, before or after the application)";

}  // namespace

void RequestSamples::add(const WatchedThread& thread, const StackReader::Trail& trail,
                         Sample sample) {
  Profile& profile = recording_.profile;
  memory_.clear();
  if (std::exchange(epoch_, trail.epoch) != trail.epoch) values_.forget_addresses();
  list_calls(trail, sample.stack);
  if (served_.size() > kMostThreads) finish();  // those that have ended
  const auto found = frameworks::find_request(values_, calls_, RequestDetail::kStatements);
  Served& served = served_[thread.number];
  if (!found || found->request.identity != served.identity) close(served);
  if (!found) return profile.add_owned(sample.owner, sample.stack, 1);

  const Request& request = found->request;
  has_seen_fibers_ = has_seen_fibers_ || !thread.fiber.is_root;
  served.identity = request.identity;
  served.env = found->env;
  served.epoch = epoch_;
  if (found->is_named) served.name = request.name;
  if (sample.activity.empty()) {
    sample.activity = frameworks::activity_of_wait(values_, calls_, request);
  } else if (sample.activity == kCpuActivity && request.is_in_database) {
    sample.activity = kDatabaseActivity;
  }
  served.held.emplace_back(sample, request.name.empty() ? kUnnamed : request.name);
  count_statement(request, calls_, served);
  if (!served.name.empty() || served.held.size() >= kMostHeld) release(served);
}

// The trail is of the last try to read the stack, which favours slow code. So the frames are the
// sample's, and have variables as far as the trail agrees with them.
void RequestSamples::list_calls(const StackReader::Trail& trail, StackId stack) {
  const Profile& profile = recording_.profile;
  calls_.clear();
  auto step = trail.steps.rbegin();
  for (; stack != kEmptyStack; stack = profile.caller_of(stack)) {
    frameworks::Call& call =
        calls_.emplace_back(frameworks::Call{&profile.frame(profile.top_of(stack))});
    const auto is_it = [&](const StackReader::Step& each) {
      return each.stack == stack && each.place.frame == profile.top_of(stack);
    };
    const auto found = std::find_if(step, trail.steps.rend(), is_it);
    if (found == trail.steps.rend()) continue;
    step = found;
    call = {call.frame, step->frame.self, step->frame.iseq, step->frame.environment};
  }
  std::ranges::reverse(calls_);
}

// Samples see few of the runs of a quick statement, so the query cache is asked too, ever less
// often.
void RequestSamples::count_statement(const Request& request, frameworks::Calls calls,
                                     Served& served) {
  const Address last = std::exchange(served.last_statement, request.statement);
  if (request.sql.empty() || last == request.statement || served.runs.size() >= kMostStatements) {
    return;
  }
  ++served.runs[request.sql];
  if (!std::has_single_bit(static_cast<unsigned>(++served.cache_readings))) return;
  for (const auto& [sql, count] : frameworks::count_statements(values_, calls)) {
    served.runs[sql] = std::max(served.runs[sql], count);
  }
}

void RequestSamples::release(Served& served) {
  Profile& profile = recording_.profile;
  for (const auto& [sample, for_want] : served.held) {
    Owner owner = profile.owner(sample.owner);
    owner.request = served.name.empty() ? for_want : served.name;
    owner.activity = sample.activity;
    profile.add_owned(profile.intern_owner(owner), sample.stack, 1);
    for (const auto& [sql, count] : served.runs) recording_.add_repeat(owner.request, sql, count);
  }
  served.held.clear();
}

// A request that was seen only before it was routed has its name in its `env` by now.
void RequestSamples::close(Served& served) {
  if (!served.held.empty() && served.env && served.epoch == epoch_) {
    served.name = frameworks::action_of(values_, served.env);
  }
  release(served);
  served = {};
}

void RequestSamples::finish() {
  for (auto& [number, served] : served_) release(served);
  served_.clear();
  if (std::exchange(has_seen_fibers_, false)) {
    recording_.notes.emplace_back("A request in a fiber is not counted while that is parked.");
  }
}

}  // namespace biopsy::ruby
