#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "base/worker.h"
#include "crystal/tracing/extras.h"
#include "crystal/tracing/replay/trace_reader.h"
#include "crystal/tracing/switch.h"
#include "crystal/tracing/variables.h"

namespace biopsy::crystal {
namespace {

constexpr int kPipeBytes = 1 << 20;
constexpr int kLookMilliseconds = 10;

// Should biopsy die, the relay finds the stream closed and switches tracing off.
class Tap : public UsageProbe {
 public:
  Tap(Target& target, const TraceRelay::Places& places)
      : target_(target), relay_(relay_of(target)), buffer_(kPipeBytes, '\0') {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
      throw Error("cannot make a pipe for the trace: " + describe_errno(errno) + ".");
    }
    stream_ = Descriptor(ends[0]);
    fcntl(stream_.number(), F_SETPIPE_SZ, kPipeBytes);
    relay_->start({.places = places, .sections = kSchedSection, .stream = Descriptor(ends[1])});
  }
  Tap(const Tap&) = delete;

  ~Tap() override {
    if (!stream_) return;
    stream_ = {};
    try {
      relay_->stop([] { return TraceRelay::LastLines(); });
    } catch (const std::exception&) {  // the relay sees to it
      return;
    }
  }

  void look(UsageMeter& meter, Duration /*now*/) override { read_some(meter); }

  Usage finish(UsageMeter& meter, Duration /*now*/, Monitor& monitor) override {
    // If the stream has ended, a run that is on now is someone else's.
    while (read_some(meter) == buffer_.size()) monitor.check();
    const bool ended_early = !stream_;
    if (!ended_early) stop_and_read_the_rest(meter, monitor);
    Usage usage = reader(meter).finish(target_.name());
    usage.pause = relay_->pause() + pause_;
    return usage;
  }

 private:
  TraceReader& reader(UsageMeter& meter) { return reader_ ? *reader_ : reader_.emplace(meter); }

  size_t read_some(UsageMeter& meter) {
    const ssize_t count = stream_ ? read(stream_.number(), buffer_.data(), buffer_.size()) : -1;
    if (count == 0) stream_ = {};
    if (count <= 0) return 0;
    reader(meter).write({buffer_.data(), static_cast<size_t>(count)});
    return count;
  }

  void stop_and_read_the_rest(UsageMeter& meter, Monitor& monitor) {
    std::atomic<bool> has_stopped = false;
    std::exception_ptr failure;
    {
      const std::jthread reading = start_worker([&] {
        try {
          while (stream_ && !has_stopped) {
            pollfd wait{stream_.number(), POLLIN, 0};
            poll(&wait, 1, kLookMilliseconds);
            read_some(meter);
          }
        } catch (...) {
          failure = std::current_exception();
        }
      });
      try {
        relay_->stop([&] { return spawn_site_lines(target_, pause_, monitor); });
      } catch (const Error& error) {  // what was recorded is still good
        monitor.warn(error.what());
      } catch (...) {
        has_stopped = true;
        throw;
      }
      has_stopped = true;
    }
    if (failure) std::rethrow_exception(failure);
    while (read_some(meter) > 0) {
    }
    stream_ = {};
  }

  Target& target_;
  std::shared_ptr<TraceRelay> relay_;
  Descriptor stream_;
  std::string buffer_;
  Duration pause_{};  // for the spawn sites
  std::optional<TraceReader> reader_;
};

}  // namespace

std::unique_ptr<UsageProbe> tap_events(Target& target, Monitor& monitor) {
  const Modules modules(target);
  std::optional<TraceRelay::Places> places = find_tracing_variables(target, modules).places;
  if (!places) return nullptr;
  places->mark_state = find_mark_state(target, modules);
  monitor.check();
  return std::make_unique<Tap>(target, *places);
}

}  // namespace biopsy::crystal
