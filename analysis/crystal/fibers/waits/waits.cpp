#include "crystal/fibers/waits/waits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"

namespace biopsy::crystal {
namespace {

using Kind = Wait::Kind;

// Empty where the clock or the deadline is unknown.
std::string time_left(const Event& event, std::optional<Duration> now) {
  if (event.length) return format_duration(*event.length) + " in all";
  if (!event.deadline || !now) return {};
  return *event.deadline > *now ? format_duration(*event.deadline - *now) + " left" : "time is up";
}

void append(std::string& detail, const std::string& part) {
  if (!part.empty()) detail += detail.empty() ? part : ", " + part;
}

std::string describe_channel(const ChannelWait& wait) {
  if (!wait.channel) return {};
  const std::string_view action = wait.sends ? "send" : "receive";
  if (wait.capacity == 0) return fmt::format("{}, unbuffered", action);
  return fmt::format("{}, {} of {}", action, format_count(wait.items),
                     format_count(wait.capacity, "item"));
}

Wait channel_wait(const Evidence& evidence, std::optional<Duration> now) {
  Wait wait{.kind = evidence.selects ? Kind::kSelect : Kind::kChannel};
  for (const ChannelWait& each : evidence.channels) wait.objects.push_back(each.channel);
  std::sort(wait.objects.begin(), wait.objects.end());
  if (!wait.objects.empty() && !wait.objects.front()) wait.objects.clear();
  wait.objects.erase(std::unique(wait.objects.begin(), wait.objects.end()), wait.objects.end());
  wait.may_end_by_itself = evidence.event.has_value();
  if (evidence.channels.size() == 1) wait.address = evidence.channels[0].channel;

  if (!evidence.selects) {
    wait.detail = describe_channel(evidence.channels[0]);
    wait.is_sending = evidence.channels[0].sends;
    return wait;
  }
  if (!evidence.channels.empty()) wait.detail = format_count(evidence.channels.size(), "channel");
  const std::string left = evidence.event ? time_left(*evidence.event, now) : "no timeout";
  append(wait.detail, left.empty() ? "with a timeout" : left);
  return wait;
}

}  // namespace

Wait describe_wait(const Evidence& evidence, const Target& target, std::optional<Duration> now) {
  if (evidence.mutex) {
    return {.kind = Kind::kMutex,
            .address = evidence.mutex->mutex,
            .depends_on = evidence.mutex->owner,
            .may_end_by_itself = evidence.event.has_value(),
            .objects = {evidence.mutex->mutex}};
  }
  if (!evidence.channels.empty() || (evidence.selects && evidence.event)) {
    return channel_wait(evidence, now);
  }
  if (!evidence.event) {
    return {.detail = evidence.on_condition ? "a lock or a condition variable" : ""};
  }
  const Event& event = *evidence.event;
  if (event.kind == Event::Kind::kTimer) {
    return {.kind = Kind::kSleep, .detail = time_left(event, now)};
  }
  Wait wait{.kind = Kind::kIo,
            .address = evidence.io,
            .detail = fmt::format("{} fd {}", event.kind == Event::Kind::kRead ? "read" : "write",
                                  event.descriptor)};
  append(wait.detail, target.describe_descriptor(event.descriptor));
  append(wait.detail, time_left(event, now));
  wait.descriptor = event.descriptor;
  wait.is_untimed = !event.deadline && !event.length;
  return wait;
}

}  // namespace biopsy::crystal
