// The agent of `profile --exact`: event hooks that run inside a Ruby. It is built alone, with no
// library and no data of its own, and never waits for biopsy.

#include "instructions.h"
#include "recorder.h"

namespace biopsy::ruby::exact {
namespace {

// The hooks' argument is marked by the collector, so it is dressed as an Integer.
uint64_t argument_for(const Setup& setup) {
  return reinterpret_cast<uint64_t>(&setup) + 1;
}

Setup& setup_from(uint64_t argument) {
  return *reinterpret_cast<Setup*>(argument - 1);
}

void zero(uint64_t start, uint64_t bytes) {
  auto* words = reinterpret_cast<volatile uint64_t*>(start);
  for (uint64_t index = 0; index < bytes / 8; ++index) words[index] = 0;
}

// Gives the memory back, and lets go of what was pinned.
void wipe(const Setup& setup) {
  constexpr int kDontNeed = 4;
  zero(setup.control, sizeof(Header));
  if (setup.arena == 0) return;
  if (call<int>(setup.imports.madvise, setup.arena, sizeof(Arena), kDontNeed) != 0) {
    zero(setup.arena, sizeof(Arena));  // the pages are locked
  }
}

void end_run(Setup* setup);

bool wipe_if_abandoned(const Setup& setup, uint64_t time) {
  const Header& header = header_of(setup);
  if (time <= header.lease_end) return false;
  if (header.run != 0 || header.last_function != 0) wipe(setup);
  // Inside a hook, Ruby is still using the list of hooks.
  if (setup.arena != 0) call<int>(setup.imports.rb_postponed_job_register_one, 0U, end_run, &setup);
  return true;
}

void mark(const Setup* setup) {
  call<void>(setup->imports.rb_gc_mark, setup->aims.main_thread);
  if (wipe_if_abandoned(*setup, now(*setup))) return;
  Header& header = header_of(*setup);
  header.collections |= 1;
  for (uint32_t index = 1; index <= header.last_function; ++index) {
    const Function& function = reinterpret_cast<Arena*>(setup->arena)->functions[index];
    if (function.kind == Function::kFrame) call<void>(setup->imports.rb_gc_mark, function.code);
    call<void>(setup->imports.rb_gc_mark, function.owner);
  }
}

// May run in another Ractor, so it leaves the tree alone.
void on_collector(uint64_t argument, const Trace* trace) {
  const Setup& setup = setup_from(argument);
  Header& header = header_of(setup);
  if (trace->event == kCollectorExit && header.collections % 2 != 0) ++header.collections;
  if (header.phase != Phase::kRecording || header.wants_stop != 0) return;
  Fiber* fiber = Recorder(setup).find_fiber(trace->context);
  if (fiber == nullptr) return;
  const uint64_t time = now(setup);
  if (trace->event == kCollectorExit && fiber->collecting_since != 0) {
    fiber->collector_time += time - fiber->collecting_since;
  }
  fiber->collecting_since = trace->event == kCollectorEnter ? time : 0;
}

void on_event(uint64_t argument, const Trace* trace);

void unhook(const Setup& setup) {
  call<int>(setup.imports.rb_remove_event_hook, on_event);
  call<int>(setup.imports.rb_remove_event_hook, on_collector);
}

void on_event(uint64_t argument, const Trace* trace) {
  constexpr uint64_t kSkipsBetweenClocks = 64;
  const Setup& setup = setup_from(argument);
  Header& header = header_of(setup);
  if (header.phase == Phase::kRecording && header.wants_stop != 0) header.phase = Phase::kStopped;
  if (header.phase != Phase::kRecording) {
    if (wipe_if_abandoned(setup, now(setup))) unhook(setup);
    return;
  }

  Recorder recorder(setup);
  Fiber* fiber = recorder.find_fiber(trace->context);
  if (fiber == nullptr && header.focus_id != 0 && !recorder.may_begin_focus(*trace)) {
    if (++header.skipped_events % kSkipsBetweenClocks == 0) wipe_if_abandoned(setup, now(setup));
    return;
  }
  const uint64_t time = now(setup);
  if (wipe_if_abandoned(setup, time)) return unhook(setup);
  ++header.recorded_events;
  recorder.record(*trace, fiber, time);
  if (header.phase != Phase::kRecording) header.ended = time;
}

void hook(Setup& setup) {
  constexpr uint32_t kEvents =
      kCall | kReturn | kCCall | kCReturn | kBlockCall | kBlockReturn | kFiberSwitch;
  const uint64_t argument = argument_for(setup);
  const uint64_t add = setup.imports.rb_add_event_hook2;
  unhook(setup);
  note_flags(setup.rewriting);
  call<void>(add, on_event, kEvents, argument, kSafeWithRawArgument);
  call<void>(add, on_collector, kCollectorEnter | kCollectorExit, argument, kSafeWithRawArgument);
}

// A fork makes a new main thread of the one that called it, so a child may fail this too.
bool is_in_aiming_ractor(const Setup& setup) {
  return call(setup.imports.rb_thread_main) == setup.aims.main_thread;
}

// Unlike the hooks on all calls, these run in every Ractor.
void on_aimed_event(uint64_t point, Setup* setup) {
  if (!is_in_aiming_ractor(*setup)) {
    setup->aims.are_shared = 1;
    return;
  }
  on_event(argument_for(*setup),
           call<const Trace*>(setup->imports.rb_tracearg_from_tracepoint, point));
}

void disable_aims(Setup& setup) {
  if (setup.aims.main_thread == 0) return;
  for (const uint64_t point : setup.aims.points) call(setup.imports.rb_tracepoint_disable, point);
  setup.aims.main_thread = setup.aims.are_shared = 0;
}

// A postponed job, so a new run may have begun since it was posted. It runs no Ruby code, which
// could swallow an exception that is meant for the thread.
void end_run(Setup* setup) {
  const uint64_t hooked = reinterpret_cast<Control*>(setup->control)->main_thread;
  if (setup->arena == 0 || now(*setup) <= header_of(*setup).lease_end) return;
  if (hooked != 0 && hooked != call(setup->imports.rb_thread_main)) return;
  wipe(*setup);
  if (is_in_aiming_ractor(*setup) && setup->aims.are_shared == 0) disable_aims(*setup);
  unhook(*setup);
  restore_instructions(*setup);
  call<int>(setup->imports.munmap, setup->arena, sizeof(Arena));
  setup->arena = 0;
}

// Hooks the methods that the focus names, and gives their number. A hook on the collector would
// slow every allocation, so there is none.
uint64_t aim(Setup& setup) {
  const Imports& ruby = setup.imports;
  uint64_t arguments[1 + kMostAims];
  for (uint32_t index = 0; index < kMostAims; ++index) {
    uint64_t& point = setup.aims.points[index];
    if (point == 0) {
      point = call(ruby.rb_tracepoint_new, 0UL, kCall | kReturn, on_aimed_event, &setup);
      call<void>(ruby.rb_gc_register_mark_object, point);
    }
    arguments[1 + index] = point;
  }
  arguments[0] = call(ruby.rb_utf8_str_new_cstr, setup.request.focus.whole);
  setup.aims.main_thread = call(ruby.rb_thread_main);
  call<void>(ruby.rb_add_event_hook2, on_event, kFiberSwitch, argument_for(setup),
             kSafeWithRawArgument);
  const uint64_t script = evaluate(ruby, reinterpret_cast<const char*>(setup.aim_script));
  return call(ruby.rb_funcallv, script, call(ruby.rb_intern, "call"), 1 + kMostAims, arguments) >>
         1;
}

// Has the collector call mark() from now on.
void add_pin(Setup& setup) {
  if (setup.pin_type[0] != 0) return;
  setup.pin_type[0] = reinterpret_cast<uint64_t>("biopsy");
  setup.pin_type[1] = reinterpret_cast<uint64_t>(mark);
  call<void>(setup.imports.rb_gc_register_mark_object,
             call(setup.imports.rb_data_typed_object_wrap, 0UL, &setup, setup.pin_type));
}

// Only the pages that get used take memory.
bool map_arena(Setup& setup) {
  constexpr int kReadAndWrite = 3, kPrivateAndUnreserved = 0x4022;
  if (setup.arena != 0) return true;
  const auto start = call<int64_t>(setup.imports.mmap, 0UL, sizeof(Arena), kReadAndWrite,
                                   kPrivateAndUnreserved, -1, 0UL);
  if (start != -1) setup.arena = start;
  return start != -1;
}

// The arena may have gone, if we were held up for longer than the lease.
bool begin(Setup& setup, uint64_t focus_id) {
  wipe(setup);
  reinterpret_cast<Control*>(setup.control)->main_thread = call(setup.imports.rb_thread_main);
  Header& header = header_of(setup);
  header.began = now(setup);
  header.lease_end = header.began + kLease;
  header.focus_id = focus_id;
  header.phase = map_arena(setup) ? Phase::kRecording : Phase::kNoRoom;
  return header.phase == Phase::kRecording;
}

// Picoseconds for half a call of a C method that does nothing, which is one event. The best of
// several rounds, since other threads may get a turn.
uint64_t time_event(const Setup& setup) {
  constexpr uint64_t kCalls = 250;
  constexpr uint64_t kZero = 1;
  const uint64_t method = call(setup.imports.rb_intern, "__id__");
  uint64_t best = ~0UL;
  for (int round = 0; round < 6; ++round) {
    const uint64_t began = now(setup);
    for (uint64_t i = 0; i < kCalls; ++i) call(setup.imports.rb_funcallv, kZero, method, 0, 0UL);
    const uint64_t elapsed = now(setup) - began;
    if (elapsed < best) best = elapsed;
  }
  return best * 1000 / (2 * kCalls);
}

// The focus is one that nothing can match, or none.
uint64_t cost_of_event(Setup& setup, uint64_t focus_id, uint64_t unhooked) {
  begin(setup, focus_id);
  const uint64_t hooked = time_event(setup);
  return hooked > unhooked ? hooked - unhooked : 0;
}

void record_all_calls(Setup& setup, uint64_t focus_id) {
  const uint64_t unhooked = time_event(setup);
  if (!begin(setup, 0)) return;
  if (!prepare_to_restore(setup) && setup.request.must_restore != 0) {
    header_of(setup).phase = Phase::kLasting;
    return;
  }
  if (!begin(setup, 0)) return;
  hook(setup);
  const uint64_t recorded = cost_of_event(setup, 0, unhooked);
  const uint64_t skipped = cost_of_event(setup, ~0UL, unhooked);

  if (!begin(setup, focus_id)) return;
  hook(setup);  // again, in case we were held up for longer than the lease
  header_of(setup).recorded_picoseconds = recorded;
  header_of(setup).skipped_picoseconds = skipped;
}

}  // namespace

// Follows a script whose answer is odd if we are to start. After any other it tidies up.
extern "C" [[gnu::section(".text.entry")]] void start(Setup* setup, uint64_t answer) {
  end_run(setup);
  if ((answer & 2) == 0) return;
  const Imports& ruby = setup->imports;
  const char* method = setup->request.focus.method;
  const uint64_t focus_id =
      *method == 0 ? 0
                   : call(ruby.rb_intern3, method, length_of(method), call(ruby.rb_utf8_encoding));
  add_pin(*setup);
  unhook(*setup);
  disable_aims(*setup);
  if (setup->request.reach == Reach::kAllCalls) {
    record_all_calls(*setup, focus_id);
  } else if (begin(*setup, focus_id)) {
    header_of(*setup).methods_named = aim(*setup);
  }
  header_of(*setup).run = setup->request.run;
}

}  // namespace biopsy::ruby::exact
