#include "workflows/process_tree/family.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/numbers.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

constexpr Duration kStartingTime = 1s;
constexpr size_t kMostFailuresListed = 10;

// A program that has run for a while is unlikely to change its answer.
Duration time_to_next_try(Duration age) {
  return age < kStartingTime ? age / 8 : age;
}

}  // namespace

std::string describe_left_out(int pid, std::string_view reason) {
  return fmt::format("Process {} is left out: {}", pid, reason);
}

LiveProcess& live_process_of(Target& target) {
  auto* process = dynamic_cast<LiveProcess*>(&target);
  if (process == nullptr) throw UsageError("a core does not run, so there is nothing to record.");
  return *process;
}

Family::Family(const WorkflowContext& context, std::shared_ptr<Target> root, Reach reach,
               Listener& listener)
    : context_(context),
      root_(std::move(root)),
      root_pid_(live_process_of(*root_).pid()),
      processes_(live_process_of(*root_).processes()),
      reach_(reach),
      listener_(listener) {
  members_[root_pid_].program = processes_.program_id(root_pid_);
}

// A child that is found is offered at the next look, by when one that forked only to exec has done
// so. Those that were there before us need not wait.
void Family::look() {
  const auto offer_all = [&] {
    for (auto& [pid, member] : members_) {
      if (!member.is_taken && !member.is_refused && Clock::now() >= member.next_try)
        offer(pid, member);
    }
  };
  if (!is_first_look_) notice_ends();
  offer_all();
  if (Clock::now() >= next_search_) find_children();
  if (is_first_look_ && members_.size() > 1) offer_all();
  is_first_look_ = false;
}

void Family::notice_ends() {
  for (auto entry = members_.begin(); entry != members_.end();) {
    const int pid = entry->first;
    Member& member = entry->second;
    const auto now = Clock::now();
    std::string program = processes_.program_id(pid);
    const bool has_exited = program.empty() && !processes_.is_alive(pid);
    if (!has_exited && program == member.program) {
      if (member.has_runtime) member.last_had_runtime = now;
      ++entry;
      continue;
    }
    const Member former = std::exchange(
        member, {.program = std::move(program), .last_had_runtime = member.last_had_runtime});
    entry = has_exited ? members_.erase(entry) : std::next(entry);
    retire(pid, former);
  }
}

void Family::retire(int pid, const Member& member) {
  if (member.is_taken) return listener_.drop(pid);
  if (!member.failure) return;
  if (!member.is_refused && member.last_try - member.since < kStartingTime / 2) {
    too_brief_ += member.has_runtime ? 1 : 0;
  } else if (failures_.size() < kMostFailuresListed) {
    failures_.push_back(describe_left_out(pid, member.failure->what()));
  } else {
    ++unlisted_failures_;
  }
}

// The kernel lists children by thread, so with many of those we search less often.
void Family::find_children() {
  constexpr int kRestForEachSearch = 20;
  const auto start = Clock::now();
  std::vector<int> parents;
  for (const auto& [pid, member] : members_) {
    if (reach_ == Reach::kAllDescendants || !member.has_runtime) parents.push_back(pid);
  }
  while (!parents.empty()) {
    const int parent = parents.back();
    parents.pop_back();
    for (const int child : processes_.children(parent)) {
      if (members_.contains(child) || !processes_.is_alive(child)) continue;
      if (is_out_of_reach(members_.at(parent), child)) continue;
      members_[child].program = processes_.program_id(child);
      if (reach_ == Reach::kAllDescendants) parents.push_back(child);
    }
  }
  next_search_ = start + std::min<Duration>((Clock::now() - start) * kRestForEachSearch, 250ms);
}

// A Ruby that calls exec looks like a wrapper for a moment, but its earlier children are its own.
bool Family::is_out_of_reach(const Member& parent, int child) const {
  return reach_ == Reach::kThroughWrappers && parent.last_had_runtime &&
         processes_.started_by(child) < *parent.last_had_runtime;
}

// Each try has a new target, which remembers nothing of a program that was half loaded.
void Family::offer(int pid, Member& member) {
  try {
    std::shared_ptr<Target> target = is_first_look_ && pid == root_pid_ ? root_ : open(pid);
    const Runtime* runtime = context_.runtimes().find(*target);
    member.has_runtime = runtime != nullptr;
    if (runtime != nullptr && !member.last_had_runtime) member.last_had_runtime = member.since;
    if (runtime != nullptr) listener_.take(pid, std::move(target), *runtime);
    member.is_taken = member.has_runtime;
    member.failure.reset();
  } catch (const UsageError&) {
    throw;
  } catch (const Unsafe& refusal) {
    member.failure = refusal;
    member.is_refused = true;
  } catch (const Error& error) {
    const bool is_exiting =
        member.last_had_runtime && member.program.empty() && !processes_.usage(pid);
    if (!is_exiting && (processes_.program_id(pid) == member.program || !member.failure)) {
      member.failure = error;
    }
  }
  member.last_try = Clock::now();
  member.next_try = member.last_try + time_to_next_try(member.last_try - member.since);
}

std::shared_ptr<Target> Family::open(int pid) const {
  std::shared_ptr<Target> target = context_.open_process(pid);
  target->set_safeguards(root_->safeguards());
  return target;
}

bool Family::is_changing() const {
  return std::ranges::any_of(members_, [](const auto& entry) {
    return !entry.second.is_taken && Clock::now() - entry.second.since < kStartingTime;
  });
}

std::optional<Error> Family::root_failure(Duration patience) const {
  const auto root = members_.find(root_pid_);
  if (root == members_.end()) return std::nullopt;
  const Member& member = root->second;
  return member.is_refused || member.last_try - member.since >= patience ? member.failure
                                                                         : std::nullopt;
}

std::shared_ptr<Target> Family::open_survivor() const {
  for (const auto& [pid, member] : members_) {
    try {
      if (member.last_had_runtime) return open(pid);
    } catch (const Error&) {
      continue;  // it has just exited too
    }
  }
  return nullptr;
}

std::vector<std::string> Family::left_out() const {
  std::vector<std::string> sentences = failures_;
  uint64_t unlisted = unlisted_failures_;
  for (const auto& [pid, member] : members_) {
    if (!member.failure) continue;
    if (sentences.size() < kMostFailuresListed) {
      sentences.push_back(describe_left_out(pid, member.failure->what()));
    } else {
      ++unlisted;
    }
  }
  if (unlisted > 0) {
    sentences.push_back(format_count(unlisted, "more program") + " could not be read.");
  }
  if (too_brief_ > 0) {
    sentences.push_back(format_count(too_brief_, "program") + " ended too soon to be read.");
  }
  return sentences;
}

}  // namespace biopsy
