#include "attach/procfs/proc_thread.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "attach/procfs/proc.h"
#include "attach/procfs/scheduler_clock.h"
#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::proc {
namespace {

using Line = std::array<char, 256>;

// Each read from the start of such a file gives fresh text.
std::string_view read_afresh(const Descriptor& file, std::span<char> line) {
  const ssize_t length = pread(file.number(), line.data(), line.size(), 0);
  return trim({line.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))});
}

Address address_in(std::string_view field) {
  return parse_address(field).value_or(Address());
}

std::optional<KernelThread::Turns> read_turns(const Descriptor& schedstat) {
  Line line;
  const std::vector<std::string_view> fields = split(read_afresh(schedstat, line), ' ');
  if (fields.size() < 3) return std::nullopt;
  const uint64_t count = parse_unsigned(fields[2]).value_or(0);
  if (count == 0) return std::nullopt;
  return {{count, Duration(parse_unsigned(fields[1]).value_or(0)),
           Duration(parse_unsigned(fields[0]).value_or(0))}};
}

class ProcThread : public KernelThread {
 public:
  ProcThread(int pid, int id)
      : id_(id),
        folder_(path(pid, fmt::format("task/{}/", id))),
        system_call_(open_file("syscall")),
        turns_(open_file("schedstat")) {}

  int id() const override { return id_; }

  std::optional<State> state() const override {
    Line line;
    const std::string_view text = read_afresh(system_call_, line);
    if (text.empty()) return std::nullopt;
    if (text == "running") return State{};
    const std::vector<std::string_view> fields = split(text, ' ');
    if (fields.size() < 3) return std::nullopt;
    const auto number = parse_unsigned(fields.front());
    return State{is_stopped() ? State::Kind::kStopped : State::Kind::kBlocked,
                 number ? static_cast<int64_t>(*number) : -1, address_in(fields[fields.size() - 2]),
                 address_in(fields.back())};
  }

  std::optional<Turns> turns() const override { return read_turns(turns_); }

  // One that is on a CPU has been given it once more than it has left it. The kernel has missed
  // some arrivals, so that is counted from the least difference seen.
  bool was_just_running() const override {
    constexpr Duration kJustNow = std::chrono::microseconds(100);
    const auto record = read_scheduler_record(folder_);
    const auto now = turns();
    if (!record || !now) return true;
    const auto ahead = static_cast<int64_t>(now->count - record->departures);
    least_ahead_ = std::min(least_ahead_, ahead);
    if (ahead > least_ahead_) return true;
    const auto ours = read_scheduler_record("/proc/thread-self/");
    return ours && std::chrono::abs(ours->last_counted - record->last_counted) < kJustNow;
  }

 private:
  Descriptor open_file(const char* name) const {
    return Descriptor(open((folder_ + name).c_str(), O_RDONLY | O_CLOEXEC));
  }

  // By a debugger or a signal. The letter follows the name, which is in parentheses.
  bool is_stopped() const {
    Line line;
    const std::string_view text = read_afresh(open_file("stat"), line);
    const std::string_view rest = text.substr(text.rfind(')') + 1);
    return rest.starts_with(" t") || rest.starts_with(" T");
  }

  int id_;
  std::string folder_;
  Descriptor system_call_;
  Descriptor turns_;
  mutable int64_t least_ahead_ = 0;
};

}  // namespace

std::unique_ptr<KernelThread> ThreadFinder::open(int own_id) {
  if (shares_namespace(pid_, "pid")) return open_thread(pid_, own_id);
  const std::lock_guard lock(mutex_);
  const std::map<int, int> known = std::exchange(own_ids_, {});
  int found = 0;
  for (const int id : threads(pid_)) {
    own_ids_[id] = known.contains(id) ? known.at(id) : innermost_id(id);
    if (own_ids_[id] == own_id) found = id;
  }
  return found != 0 ? open_thread(pid_, found) : nullptr;
}

std::optional<KernelThread::Turns> turns_of(int pid, int id) {
  const std::string file = path(pid, fmt::format("task/{}/schedstat", id));
  return read_turns(Descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC)));
}

std::unique_ptr<KernelThread> open_thread(int pid, int id) {
  auto thread = std::make_unique<ProcThread>(pid, id);
  return thread->state() ? std::move(thread) : nullptr;
}

}  // namespace biopsy::proc
