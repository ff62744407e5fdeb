#include "commands/cli/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Stream = FrontEnd::Stream;

constexpr Duration kFirstRedraw = 250ms;  // quick work shows no bar at all
constexpr Duration kRedrawInterval = 100ms;
constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string draw_bar(uint64_t done, uint64_t total) {
  if (total == 0) return format_bytes(done);
  constexpr int kWidth = 24;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  return fmt::format("[{:<{}}] {:3.0f}% of {}", std::string(static_cast<int>(share * kWidth), '#'),
                     kWidth, share * 100, format_bytes(total));
}

}  // namespace

Console::Console(FrontEnd& front_end, bool quiet, std::optional<Duration> timeout)
    : front_end_(front_end),
      quiet_(quiet),
      timeout_(timeout),
      next_redraw_(start_ + kFirstRedraw) {}

void Console::check() {
  if (std::exchange(is_cancel_due_, false) || front_end_.interrupted()) throw Cancelled();
  Budget::current().claim(0);
  if (timeout_ && Clock::now() - start_ > *timeout_) {
    throw Error(fmt::format("gave up after {}.", format_duration(*timeout_)),
                "Give it longer with --timeout.");
  }
}

void Console::progress(std::string_view activity, uint64_t done_bytes, uint64_t total_bytes) {
  check();
  if (quiet_ || Clock::now() < next_redraw_) return;
  next_redraw_ = Clock::now() + kRedrawInterval;
  if (!front_end_.is_terminal(Stream::kProgress)) return;
  front_end_.print(Stream::kProgress,
                   fmt::format("{}{} {}", kEraseLine, shorten(printable(activity), 32),
                               draw_bar(done_bytes, total_bytes)));
  progress_is_shown_ = true;
}

void Console::warn(std::string_view message) {
  if (last_warning_ == message) return;
  tell(fmt::format("biopsy: warning: {}", message));
  last_warning_ = message;
}

void Console::tell(std::string_view message) {
  last_warning_.clear();  // after other news, the same failure is a new one
  if (quiet_) return;
  erase_progress();
  front_end_.print(Stream::kProgress, printable(message) + "\n");
}

void Console::erase_progress() {
  if (std::exchange(progress_is_shown_, false)) front_end_.print(Stream::kProgress, kEraseLine);
}

}  // namespace biopsy
