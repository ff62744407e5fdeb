#pragma once

#include <cstdint>

// All that biopsy and its agent in a Ruby have in common. Addresses are the target's, and times are
// nanoseconds of its CLOCK_MONOTONIC.
namespace biopsy::ruby::exact {

constexpr uint64_t kLease = 5'000'000'000;
constexpr uint32_t kMostFunctions = 1 << 17;
constexpr uint32_t kMostNodes = 1 << 20;
constexpr uint32_t kMostFibers = 1 << 17;
constexpr uint32_t kMostDurations = 1 << 20;
constexpr uint32_t kMostAims = 16;
constexpr uint32_t kLongestName = 256;

// What Ruby and the C library export.
struct Imports {
  uint64_t clock_gettime, mmap, munmap, madvise;
  uint64_t rb_add_event_hook2, rb_remove_event_hook;
  uint64_t rb_data_typed_object_wrap, rb_gc_register_mark_object, rb_gc_mark;
  uint64_t rb_intern, rb_intern3, rb_utf8_encoding, rb_funcallv;
  uint64_t rb_mod_name, rb_string_value_cstr, rb_attr_get;
  uint64_t rb_tracepoint_new, rb_tracepoint_disable, rb_tracearg_from_tracepoint;
  uint64_t rb_cObject, rb_const_get, rb_utf8_str_new_cstr, rb_thread_main,
      rb_postponed_job_register_one;
  uint64_t rb_objspace_each_objects, rb_iseq_trace_set, rb_iseqw_to_iseq, rb_ary_entry;
  uint64_t rb_class_attached_object;  // null before 3.2
};

// As in Layout.
struct Offsets {
  uint64_t context_stack, context_stack_words;
  uint64_t frame_bytes, frame_iseq, frame_environment;
  uint64_t imemo_method, imemo_special_variables, special_variables_method;
  uint64_t method_definition, definition_name, singleton_flag;
  uint64_t iseq_body, body_words, body_code;
};

// "Cart#total", and its parts. An empty `method` means everything, and no `separator` any owner.
struct Focus {
  char whole[kLongestName];
  char owner[kLongestName];
  char method[kLongestName];
  uint64_t separator;
  uint64_t most_calls;
};

// Ruby leaves the instructions for hooks on all calls behind, and the agent takes them back.
enum class Reach : uint64_t { kAllCalls, kFocusAlone };

struct Request {
  uint64_t run;  // tells this profile from any other
  Reach reach;
  Focus focus;
  uint64_t must_restore;  // or else do not start
};

// The agent's TracePoints, for Reach::kFocusAlone.
struct Aims {
  uint64_t points[kMostAims];
  uint64_t main_thread;  // of the Ractor that enabled them; null once they are disabled
  uint64_t are_shared;   // another Ractor runs the methods, so disabling them is not safe
};

// What it takes to give the instructions back.
struct Rewriting {
  uint64_t constants[2], variables[2];  // the interpreter's, as start and end
  uint64_t flags;                       // where Ruby keeps every event that was ever hooked
  uint64_t labels;  // the instructions' addresses: plain ones, then tracing ones
  uint64_t plain_count;
  uint64_t flags_before;
  uint64_t is_due;
  uint64_t nanoseconds;  // that it last took
};

// Written by biopsy. A forked child keeps it.
struct Setup {
  Imports imports;
  Offsets at;
  uint64_t control;
  uint64_t arena;  // mapped by the agent for each run
  uint64_t aim_script;
  Rewriting rewriting;
  Request request;
  Aims aims;
  uint64_t pin_type[9];  // the agent's rb_data_type_t
};

// The agent keeps what these refer to from being freed or moved.
struct Function {
  enum Kind : uint8_t { kFrame, kNamed };

  uint64_t code;   // an instruction sequence, or null for C; of kNamed, the name's ID
  uint64_t owner;  // a method entry, or null; of kNamed, a class
  uint32_t next;
  Kind kind;
  bool is_focus;
};

// One stack. Its parent has a lower index.
struct Node {
  uint32_t parent;
  uint32_t function;
  uint32_t depth;  // of its frame in Ruby's own stack, in bytes
  uint32_t next;
  uint64_t calls;
  uint64_t own_time;
  uint64_t collector_time;
};

struct Fiber {
  uint64_t context;
  uint32_t node;  // 0 frees the slot
  uint32_t next;
  uint64_t charged_until;
  uint64_t collector_time;  // since then
  uint64_t collecting_since;
  uint64_t focus_began;
};

enum class Phase : uint64_t { kOff, kRecording, kStopped, kHasAllCalls, kFull, kNoRoom, kLasting };

struct Header {
  uint64_t run;
  Phase phase;
  uint64_t lease_end;   // biopsy puts it off; once it has passed, the agent wipes the arena
  uint64_t wants_stop;  // set by biopsy
  uint64_t began, ended;
  uint64_t collections;  // odd from marking to the collector's exit, when objects may be moving
  uint64_t focus_id, calls_begun, calls_ended;
  uint64_t methods_named;  // by the focus, under Reach::kFocusAlone
  uint64_t recorded_events, skipped_events;
  uint64_t recorded_picoseconds, skipped_picoseconds;  // what one event of each kind costs
  uint32_t last_node, last_function, last_fiber;       // raised when the entry is complete
  uint32_t current_fiber;
};

// A page that stays, since biopsy may write to it late. A forked child has zeros there.
struct Control {
  Header header;         // all zeros when unused
  uint64_t main_thread;  // of the Ractor that was hooked
};

// In each table, index 0 stands for none.
struct Arena {
  uint32_t function_chains[1 << 14];
  uint32_t fiber_chains[1 << 12];
  uint32_t node_chains[1 << 17];
  Function functions[kMostFunctions];
  Fiber fibers[kMostFibers];
  Node nodes[kMostNodes];
  uint64_t durations[kMostDurations];  // a ring, under Reach::kFocusAlone
};

}  // namespace biopsy::ruby::exact
