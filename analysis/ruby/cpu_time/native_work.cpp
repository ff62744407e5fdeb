#include "ruby/cpu_time/native_work.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <utility>

namespace biopsy::ruby {
namespace {

using State = WatchedThread::State;
using std::chrono::milliseconds;

constexpr size_t kMostAccounts = 400;  // each takes a descriptor or two
constexpr Duration kAskEvery = milliseconds(8);

// A smaller balance is the noise of sampling.
constexpr Duration kLeastPayment = milliseconds(5);

// A holder of the GVL that waits for a processor runs up a debt, which must not hide later work.
constexpr Duration kMostDebt = milliseconds(30);

}  // namespace

// The target's /proc could be that of another PID namespace, where the id is a stranger's.
Descriptor NativeWork::open_task_file(int kernel_id, const char* name) const try {
  const std::string folder = fmt::format("/proc/{0}/task/{0}/", kernel_id);
  std::array<uint64_t, 128> auxiliary{};
  const Descriptor file = target_.open_path(folder + "auxv");
  if (!file || pread(file.number(), auxiliary.data(), sizeof auxiliary, 0) <= 0 ||
      std::count(auxiliary.begin(), auxiliary.end(), target_.entry_point().value()) == 0) {
    return {};
  }
  return target_.open_path(folder + name);
} catch (const Error&) {
  return {};
}

// The state follows the thread's name, which is in brackets and may hold any character.
bool NativeWork::is_awake(Account& account) const {
  if (!account.status) account.status = open_task_file(account.kernel_id, "stat");
  std::array<char, 64> buffer{};
  const ssize_t size = pread(account.status.number(), buffer.data(), buffer.size(), 0);
  const std::string_view text(buffer.data(), std::max<ssize_t>(size, 0));
  const size_t bracket = text.rfind(')');
  return bracket != std::string_view::npos && text.substr(bracket).starts_with(") R");
}

void NativeWork::ask_kernel(Account& account, Duration now) {
  const Duration since = now - std::exchange(account.asked_at, now);
  if (!account.used) {
    account.statistics = open_task_file(account.kernel_id, "schedstat");
    if (!account.statistics) {
      has_missed_ = true;
      account.asked_at = Duration::max() / 2;
      return;
    }
  }
  std::array<char, 32> text{};
  int64_t nanoseconds = 0;
  if (pread(account.statistics.number(), text.data(), text.size(), 0) <= 0 ||
      std::from_chars(text.begin(), text.end(), nanoseconds).ec != std::errc()) {
    return;
  }
  const Duration used = std::chrono::nanoseconds(nanoseconds);
  const Duration unseen = std::exchange(account.unseen, {});
  const Duration gained = std::max(used - account.used.value_or(used) - unseen, Duration());
  account.balance = account.used ? std::clamp(account.balance + gained, -kMostDebt,
                                              std::max(since, Duration()) + kAskEvery)
                                 : Duration();
  account.used = used;
  if (std::exchange(account.has_switched, false)) account.balance = {};
}

void NativeWork::update(const std::map<Address, WatchedThread>& threads, Duration now,
                        Duration elapsed) {
  Account* most_due = nullptr;
  for (const auto& [address, thread] : threads) {
    const bool is_outside = thread.state == State::kOutsideGvl;
    auto found = accounts_.find(thread.number);
    if (found == accounts_.end()) {
      if (!is_outside) continue;
      if (thread.kernel_id == 0 || accounts_.size() >= kMostAccounts) {
        has_missed_ = true;
        continue;
      }
      found = accounts_.emplace(thread.number, Account{.kernel_id = thread.kernel_id}).first;
    }
    Account& account = found->second;
    if (account.kernel_id != thread.kernel_id) {  // an M:N thread has moved
      accounts_.erase(found);
      continue;
    }
    account.seen_at = now;
    // The time of one fiber must not be paid to another.
    if (std::exchange(account.fiber_number, thread.fiber_number) != thread.fiber_number) {
      account.has_switched = true;
      account.balance = {};
    }
    if (account.was_charged) account.balance -= elapsed;
    account.computes = is_outside &&
                       account.balance > (account.computes ? Duration() : kLeastPayment) &&
                       is_awake(account);
    account.was_charged = account.computes || thread.state == State::kRunning;
    if (most_due == nullptr || account.asked_at < most_due->asked_at) most_due = &account;
  }
  if (most_due != nullptr && now - most_due->asked_at >= kAskEvery) ask_kernel(*most_due, now);
  std::erase_if(accounts_, [&](const auto& entry) { return entry.second.seen_at != now; });
}

void NativeWork::skip(Duration gap) {
  for (auto& [number, account] : accounts_) account.unseen += gap;
}

bool NativeWork::computes(const WatchedThread& thread) const {
  const auto found = accounts_.find(thread.number);
  return found != accounts_.end() && found->second.computes;
}

}  // namespace biopsy::ruby
