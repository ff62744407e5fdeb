#include "report/fibers/crash_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "fibers/verdicts/verdicts.h"
#include "report/fibers/fiber_text.h"
#include "report/fibers/frame_values.h"
#include "report/render/frame_text.h"

namespace biopsy {
namespace {

// " in strlen, from Image#resize at image.rb:5"
std::string describe_spot(const FiberSnapshot& snapshot) {
  const Crash& crash = *snapshot.crash;
  const std::vector<Frame>& frames = crash.stack.frames;
  if (frames.empty()) return {};
  const Frame* spot = frames.data();
  // The frames inside abort() say only how a signal is raised.
  if (crash.signal == "SIGABRT") {
    const auto abort = std::ranges::find(frames, "abort", &Frame::function);
    if (abort != frames.end()) spot = &*abort;
  }
  const Frame* users = innermost_user_frame(crash.stack);
  const auto in_full = [&](const Frame* frame) {
    return describe_code(snapshot.standard_library, *frame);
  };
  if (spot == users) return " in " + in_full(spot);
  std::string name = spot->function.empty() ? in_full(spot) : spot->function;
  if (spot->file.empty() && spot->address == crash.address) name = "a jump to no code";
  return " in " + name + (users != nullptr ? ", from " + in_full(users) : "");
}

std::string describe_thread(const FiberSnapshot& snapshot) {
  const Crash& crash = *snapshot.crash;
  const auto fiber = std::ranges::find(snapshot.fibers, crash.fiber, &Fiber::id);
  if (fiber == snapshot.fibers.end()) return fmt::format("thread {}", crash.thread);
  return fmt::format("{} (thread {})", label_of(*fiber), crash.thread);
}

}  // namespace

Paragraph describe_crash(const FiberSnapshot& snapshot) {
  const Crash& crash = *snapshot.crash;
  Paragraph text;
  if (crash.sender) {
    text.lines.emplace_back(
        fmt::format("Killed by {}, sent {}.", crash.signal,
                    *crash.sender != 0 ? fmt::format("by process {}", *crash.sender)
                                       : "by the kernel or from outside its container"),
        Style::kAlarm);
    text.lines.emplace_back(
        fmt::format("It reached {}, which need not be at fault.", describe_thread(snapshot)));
  } else {
    text.lines.emplace_back(fmt::format("Crashed: {}{}{}, on {}.", crash.signal,
                                        crash.address ? " at " + to_string(*crash.address) : "",
                                        describe_spot(snapshot), describe_thread(snapshot)),
                            Style::kAlarm);
  }
  if (crash.last_signal != crash.signal) {
    text.lines.emplace_back(
        fmt::format("The signal's handler then ended it with {}.", crash.last_signal));
  }
  std::vector<Line> stack = describe_frames(snapshot.standard_library, crash.stack.frames);
  cut_middle(stack, "--json has them all");
  std::ranges::move(stack, std::back_inserter(text.lines));
  if (!crash.stack.error.empty()) text.lines.emplace_back("! " + crash.stack.error, Style::kAlarm);
  return text;
}

void write_crash(JsonWriter& json, const std::optional<Crash>& crash) {
  json.key("crash");
  if (!crash) return void(json.null());
  json.object([&] {
    json.field("signal", crash->signal).field("address", crash->address);
    json.field_or_null("fiber", crash->fiber).field("thread", crash->thread);
    json.field("sender", crash->sender).field("last_signal", crash->last_signal);
    write_frames(json.key("stack"), crash->stack);
    json.field_or_null("error", crash->stack.error);
  });
}

}  // namespace biopsy
