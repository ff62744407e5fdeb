#include "crystal/tracing/replay/record.h"

#include <algorithm>
#include <utility>

#include "base/io/byte_scan.h"

namespace biopsy::crystal {
namespace {

using Kind = TraceEvent::Kind;

constexpr std::string_view kFiberField = " fiber=0x";

// take_operation() has the frequent ones.
constexpr std::pair<std::string_view, Kind> kRareOperations[] = {
    {"gc.realloc", Kind::kOther},
    {"gc.free", Kind::kOther},
    {"evloop.run", Kind::kOther},
    {"evloop.event", Kind::kOther},
    {"evloop.timer", Kind::kOther},
    {"evloop.interrupted", Kind::kOther},
    {"evloop.epoll_ctl", Kind::kOther},
    {"evloop.sqe", Kind::kOther},
    {"evloop.cqe", Kind::kOther},
    {"evloop.io_uring_enter", Kind::kOther},
    {"evloop.io_uring_setup", Kind::kOther},
    {"sched.spawn", Kind::kSpawn},
    {"sched.mt:sleeping", Kind::kHousekeeping},
    {"sched.mt:slept", Kind::kHousekeeping},
    {"sched.park", Kind::kHousekeeping},
    {"sched.wakeup", Kind::kHousekeeping},
    {"sched.stole", Kind::kHousekeeping},
    {"sched.shutdown", Kind::kHousekeeping},
    {"sched.reassociate", Kind::kHousekeeping},
    {"sched.collect_stacks", Kind::kHousekeeping},
    {"sched.thread.exception", Kind::kHousekeeping},
    {"sched.started", Kind::kOther},
    {"sched.thread.checkout", Kind::kOther},
    {"sched.thread.checkin", Kind::kThreadCheckin},
    {"sched.thread.resume", Kind::kThreadResume},
    {"sched.thread.shutdown", Kind::kThreadShutdown},
    {"gc.collect", Kind::kCollect},
    {"gc.collect:mark", Kind::kMark},
    {"gc.collect:sweep", Kind::kOther},
    {"gc.heap_resize", Kind::kHeapResize},
    {"biopsy.trace", Kind::kBegin},
    {"biopsy.fiber", Kind::kSpawnSite},
    {"biopsy.dropped", Kind::kGap},
    {"biopsy.collect", Kind::kMarking},
    {"biopsy.held", Kind::kHeld},
    {"biopsy.continued", Kind::kContinued},
    {"biopsy.end", Kind::kEnd},
};

RecordIs take_operation(const char*& at, const char* end, Kind& kind) {
  const auto is = [&](Kind found) {
    kind = found;
    return RecordIs::kEvent;
  };
  if (take(at, "gc.malloc ")) return is(Kind::kOther);
  if (take(at, "sched.resume ")) return is(Kind::kResume);
  if (take(at, "sched.enqueue ")) return is(Kind::kEnqueue);
  if (take(at, "sched.reschedule ")) return is(Kind::kReschedule);
  if (take(at, "sched.yield ")) return is(Kind::kYield);
  if (take(at, "sched.sleep ")) return is(Kind::kSleep);
  if (take(at, "sched.event_loop ")) return is(Kind::kEventLoop);

  const std::string_view name(at, std::min(find_in_line<' '>(at), end));
  if (name.end() == end) return RecordIs::kText;
  at += name.size() + 1;
  for (const auto& [known, its_kind] : kRareOperations) {
    if (name == known) return is(its_kind);
  }
  return name.find('.') == std::string_view::npos ? RecordIs::kText : RecordIs::kUnknownEvent;
}

// Takes KEY, which ends with its sign, and a number off the end of `text`.
template <size_t N>
[[gnu::always_inline]] inline bool take_last_field(std::string_view& text, const char (&key)[N],
                                                   int64_t& number) {
  constexpr ptrdiff_t kKeyLength = N - 2;
  if (text.empty()) return false;
  const char* end = text.data() + text.size();
  for (const char* sign = text.data(); (sign = find_in_line<'='>(sign)) < end; ++sign) {
    if (sign - text.data() < kKeyLength) continue;
    const char* at = sign - kKeyLength;
    int64_t value = 0;
    if (!take(at, key) || !take_number(at, value) || at != end) continue;
    number = value;
    text = {text.data(), sign - kKeyLength};
    return true;
  }
  return false;
}

std::string_view without_trailing_space(std::string_view text) {
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Splits `text` at the first " fiber=0xADDRESS:", and leaves what precedes it.
[[gnu::always_inline]] inline bool split_at_fiber(std::string_view& text, TracedFiber& fiber) {
  constexpr ptrdiff_t kKeyLength = std::string_view(" fiber").size();
  const char* end = text.data() + text.size();
  for (const char* sign = text.data(); (sign = find_in_line<'='>(sign)) < end; ++sign) {
    if (sign - text.data() < kKeyLength) continue;
    const char* at = sign - kKeyLength;
    uint64_t address = 0;
    if (!take(at, " fiber=0x") || !take_hex(at, address) || at >= end || *at != ':') continue;
    fiber.address = address;
    fiber.name = {at + 1, end};
    text = {text.data(), sign - kKeyLength};
    return true;
  }
  return false;
}

bool are_near(uint64_t address, uint64_t other) {
  return (address ^ other) >> 40 == 0;
}

// A name may itself hold " fiber=0x1:". The real field's address is in the same heap as the first.
[[gnu::noinline]] void skip_lookalikes(TraceEvent& event) {
  for (TracedFiber next = event.subject; !are_near(event.current.address, next.address);) {
    std::string_view before = next.name;
    if (!split_at_fiber(before, next)) return;
    if (!are_near(event.current.address, next.address)) continue;
    event.current.name = {event.current.name.data(), before.data() + before.size()};
    event.subject = next;
  }
}

void parse_subject(TraceEvent& event) {
  if (event.current.address == 0 || !split_at_fiber(event.current.name, event.subject)) return;
  if (!are_near(event.current.address, event.subject.address)) skip_lookalikes(event);
  event.current.is_name_exact = true;
  event.subject.is_name_exact = !event.is_cut;
  if (event.kind == Kind::kEnqueue) {
    std::string_view& name = event.subject.name;
    if (take_last_field(name, " duration=", event.number)) {
      // the scheduler without execution contexts
    } else if (take_last_field(event.current.name, " size=", event.number)) {
      event.kind = Kind::kEnqueueBatch;
    } else if (find_in_line<'='>(name.data()) < name.data() + name.size()) {
      name = name.substr(0, std::min(name.rfind(" to_context="), name.rfind(" context=")));
    }
  }
  event.subject.name = without_trailing_space(event.subject.name);
}

// The current fiber's name runs to the end of the line so far.
void parse_fields(TraceEvent& event) {
  TracedFiber& current = event.current;
  switch (event.kind) {
    case Kind::kSpawn:
    case Kind::kEnqueue:
    case Kind::kResume:
    case Kind::kThreadResume:
      parse_subject(event);
      break;
    case Kind::kYield:
    case Kind::kReschedule:
      current.is_name_exact = !event.is_cut;
      break;
    case Kind::kSleep:
      current.is_name_exact = take_last_field(current.name, " for=", event.number);
      break;
    case Kind::kEventLoop:
    case Kind::kCollect:
    case Kind::kMark:
      current.is_name_exact = take_last_field(
          current.address != 0 ? current.name : event.thread_name, " duration=", event.number);
      break;
    default:
      return;
  }
  current.name = without_trailing_space(current.name);
}

bool parse_header(const char* at, const char* end, RepeatedThread& repeated, TraceEvent& event) {
  const char* start = at;
  if (!take(at, " thread=0x") || !take_hex(at, event.thread) || !take(at, ":") || at > end) {
    return false;
  }
  std::string_view& name = event.thread_name = {at, end};
  if (!split_at_fiber(name, event.current)) return true;
  const size_t name_offset = at - start;
  const RepeatedThread next{TextKey<48>({start, name_offset + name.size() + kFiberField.size()}),
                            event.thread, name_offset, name.size()};
  if (next.text.is_whole()) repeated = next;
  return true;
}

[[gnu::always_inline]] inline bool parse_repeated_header(const char* at, const char* end,
                                                         const RepeatedThread& repeated,
                                                         TraceEvent& event) {
  const auto size = static_cast<ptrdiff_t>(repeated.text.size());
  if (size == 0 || end - at <= size || !repeated.text.is_at(at)) return false;
  const char* fiber = at + size;
  uint64_t address = 0;
  if (!take_hex(fiber, address) || fiber >= end || *fiber != ':') return false;
  event.thread = repeated.id;
  event.thread_name = {at + repeated.name_offset, repeated.name_size};
  event.current.address = address;
  event.current.name = {fiber + 1, end};
  return true;
}

bool parse_marking(const char* at, TraceEvent& event) {
  if (!take(at, " duration=") || !take_number(at, event.number)) return false;
  if (int64_t more = 0; take(at, " unplaced=") && take_number(at, more)) {
    event.unplaced = static_cast<uint32_t>(std::min<int64_t>(more, UINT32_MAX));
  }
  return true;
}

bool parse_own_fields(const char* at, const char* end, TraceEvent& event) {
  if (event.kind == Kind::kBegin) return take(at, " version=") && take_number(at, event.number);
  if (event.kind == Kind::kGap) return take(at, " lines=") && take_number(at, event.number);
  if (event.kind == Kind::kMarking) return parse_marking(at, event);
  if (event.kind >= Kind::kHeld) return true;
  if (!take(at, " fiber=0x") || !take_hex(at, event.subject.address) || !take(at, " spawned_at=") ||
      !take_number(at, event.number) || !take(at, ":") || at > end) {
    return false;
  }
  event.subject.name = {at, end};
  return true;
}

}  // namespace

RecordIs parse_record(std::string_view record, Repeated& repeated, TraceEvent& event) {
  const char* at = record.data();
  const char* end = at + record.size();
  const RecordIs found = take_operation(at, end, event.kind);
  int64_t time = 0;
  if (found == RecordIs::kText || !repeated.time.take(at, time) || at > end) return RecordIs::kText;
  event.time = Duration(time);

  if (event.kind >= Kind::kBegin) return parse_own_fields(at, end, event) ? found : RecordIs::kText;
  if (!parse_repeated_header(at, end, repeated.thread, event) &&
      !parse_header(at, end, repeated.thread, event)) {
    const bool is_ours = found == RecordIs::kUnknownEvent && record.starts_with("biopsy.");
    return is_ours ? found : RecordIs::kText;
  }
  parse_fields(event);
  return found;
}

}  // namespace biopsy::crystal
