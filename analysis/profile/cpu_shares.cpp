#include "profile/cpu_shares.h"

#include <cmath>

namespace biopsy {
namespace {

constexpr size_t kLeastBatch = 16;
constexpr Duration kShortestBatch = std::chrono::milliseconds(500);
constexpr Duration kLongestBatch = std::chrono::seconds(5);

}  // namespace

void CpuShares::add(int thread, OwnerId owner, StackId stack) {
  const auto [entry, is_new] = accounts_.try_emplace(thread);
  Account& account = entry->second;
  if (is_new) {
    account.began = now_;
    account.used = read_clock_(thread);
    if (account.used) *account.used -= period_ / 2;  // it was under way when it was first seen
  }
  account.batch.emplace_back(owner, stack);
}

// The newest sample stays, for the time that follows it if no other does.
void CpuShares::settle_some(Duration now) {
  now_ = now;
  for (auto entry = accounts_.begin(); entry != accounts_.end();) {
    auto& [thread, account] = *entry;
    const Duration age = now - account.began;
    const bool is_due =
        age >= (account.batch.size() >= kLeastBatch ? kShortestBatch : kLongestBatch);
    if (is_due) {
      const auto newest = account.batch.back();
      settle(thread, account);
      account.batch = {newest};
    }
    entry = is_due && !account.used ? accounts_.erase(entry) : std::next(entry);
  }
}

void CpuShares::settle_all() {
  for (auto& [thread, account] : accounts_) settle(thread, account);
  accounts_.clear();
}

void CpuShares::settle(int thread, Account& account) {
  const std::optional<Duration> used = read_clock_(thread);
  double each = 1;
  if (used && account.used && *used >= *account.used) {
    each = in_milliseconds(*used - *account.used) / in_milliseconds(period_) /
           static_cast<double>(account.batch.size());
  }
  for (const auto& [owner, stack] : account.batch) {
    const double periods = std::floor(account.remainder += each);
    account.remainder -= periods;
    settled_ += static_cast<int64_t>(periods);
    if (periods > 0) profile_.add_owned(owner, stack, periods);
  }
  account.used = used;
  account.began = now_;
}

}  // namespace biopsy
