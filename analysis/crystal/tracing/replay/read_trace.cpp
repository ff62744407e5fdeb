#include <sys/stat.h>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/io/input_stream.h"
#include "base/worker.h"
#include "crystal/tracing/replay/block.h"
#include "crystal/tracing/replay/replay.h"
#include "crystal/tracing/replay/trace_reader.h"

namespace biopsy::crystal {
namespace {

// Lets any thread read, one at a time, though only the command's may use its Monitor.
class HomeMonitor : public Monitor {
 public:
  explicit HomeMonitor(Monitor& monitor) : monitor_(monitor) {}

  void check() override {
    if (is_home()) monitor_.check();
  }
  void progress(std::string_view activity, uint64_t done, uint64_t total) override {
    if (is_home()) monitor_.progress(activity, done, total);
  }
  void warn(std::string_view message) override { warnings_.emplace_back(message); }

  void pass_warnings_on() {
    for (const std::string& warning : warnings_) monitor_.warn(warning);
  }

 private:
  bool is_home() const { return std::this_thread::get_id() == home_; }

  Monitor& monitor_;
  std::thread::id home_ = std::this_thread::get_id();
  std::vector<std::string> warnings_;
};

// Each thread reads, parses and replays a block of its own, which so stays in one core's cache.
// Reading and replaying go in the order of the file.
class Relay {
 public:
  Relay(InputStream& input, TraceReplay& replay) : input_(input), replay_(replay) {}

  void work() noexcept {
    try {
      TraceBlock block;
      while (const std::optional<uint64_t> turn = read(block)) {
        const TraceBatch& batch = block.parse();
        if (!wait_until([&] { return replayed_ == *turn; })) return;
        replay_.play(batch);
        announce([&] { ++replayed_; });
      }
    } catch (...) {
      announce([&] {
        if (!has_failed_.exchange(true)) failure_ = std::current_exception();
      });
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::optional<uint64_t> read(TraceBlock& block) {
    if (!wait_until([&] { return !is_reading_.exchange(true); })) return std::nullopt;
    std::optional<uint64_t> turn;
    if (!is_at_end_) {
      turn = blocks_++;
      block.start(carried_);
      const size_t count = input_.read(block.room());
      block.grow(count);
      is_at_end_ = count == 0;
      if (!is_at_end_) block.carry_over(carried_);
    }
    announce([&] { is_reading_ = false; });
    return turn;
  }

  // False if the other thread has failed. Most waits are shorter than falling asleep takes.
  template <typename Condition>
  bool wait_until(const Condition& holds) {
    constexpr std::chrono::microseconds kSpin{50};
    const auto is_over = [&] { return has_failed_ || holds(); };
    for (const Clock::time_point start = Clock::now(); !is_over();) {
      if (Clock::now() - start < kSpin) continue;
      std::unique_lock lock(mutex_);
      changed_.wait(lock, is_over);
      break;
    }
    return !has_failed_;
  }

  template <typename Change>
  void announce(const Change& change) {
    {
      const std::lock_guard lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  InputStream& input_;
  TraceReplay& replay_;
  std::string carried_;
  uint64_t blocks_ = 0;
  bool is_at_end_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> is_reading_ = false;
  std::atomic<uint64_t> replayed_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

Usage read_trace(const std::string& path, UsageMeter& meter, Monitor& monitor) {
  HomeMonitor home(monitor);
  InputStream input(path, home);
  TraceReplay replay(meter);
  Relay relay(input, replay);
  const auto work = [&] { relay.work(); };
  // A second thread that waited for a pipe would be out of Ctrl-C's reach.
  if (is_regular_file(path)) {
    run_together(work, work);
  } else {
    work();
  }
  relay.rethrow();
  home.pass_warnings_on();
  return replay.finish(input.name());
}

}  // namespace biopsy::crystal
