#pragma once

#include "vm.h"

namespace biopsy::ruby::exact {
namespace {

// Builds the tree of calls, one event at a time, under the GVL.
//
// A fiber's whole stack is one node. Each node knows how deep its frame lies in Ruby's own stack,
// and an event closes whatever lies as deep or deeper, so no missing return can unbalance it.
class Recorder {
 public:
  explicit Recorder(const Setup& setup)
      : setup_(setup),
        at_(setup.at),
        arena_(*reinterpret_cast<Arena*>(setup.arena)),
        header_(header_of(setup)) {}

  // Null unless it has a frame open. Changes nothing.
  Fiber* find_fiber(uint64_t context) const {
    Fiber* fiber = &arena_.fibers[header_.current_fiber];
    for (uint32_t next = chain(arena_.fiber_chains, context); fiber->context != context;
         next = fiber->next) {
      if (next == 0) return nullptr;
      fiber = &arena_.fibers[next];
    }
    return fiber->node != 0 ? fiber : nullptr;
  }

  // All that the program pays for outside the focus.
  bool may_begin_focus(const Trace& trace) const {
    if (trace.event == kCCall) return trace.id == header_.focus_id;
    if (trace.event != kCall || !is_of_plain_method(trace)) return false;
    const uint64_t method = method_of(at_, trace.frame);
    return method != 0 && id_of_method(at_, method) == header_.focus_id;
  }

  void record(const Trace& trace, Fiber* fiber, uint64_t time) {
    if ((trace.event & (kCall | kReturn)) != 0 && !is_of_plain_method(trace)) return;
    const uint64_t end = stack_end(at_, trace.context);
    // A C function's frame is pushed after its event.
    const uint32_t depth = end - trace.frame + (trace.event == kCCall ? at_.frame_bytes : 0);
    if (trace.event == kFiberSwitch) return resume(fiber, depth, time);

    const bool is_call = (trace.event & (kCall | kCCall | kBlockCall)) != 0;
    const bool is_new = fiber == nullptr;
    if (is_new) {
      if (header_.focus_id != 0 && !begins_focus(trace)) return;
      fiber = add_fiber(trace.context, time);
      if (fiber == nullptr) return;
      if (header_.focus_id == 0) add_open_frames(*fiber, end, is_call ? depth - 1 : depth);
    }
    header_.current_fiber = fiber - arena_.fibers;
    charge(*fiber, time);

    if (trace.event == kCReturn) {
      // The frame has been popped already, unless an exception is passing through it.
      const bool is_popped =
          is_new || arena_.nodes[fiber->node].depth > depth || kind_of(at_, trace.frame) != kCFrame;
      return close(*fiber, is_popped ? depth + 1 : depth, time);
    }
    close(*fiber, depth, time);
    if (!is_call || (header_.focus_id != 0 && fiber->node == 0 && !is_new)) return;
    if (open(*fiber, callee_of(trace), depth)) ++arena_.nodes[fiber->node].calls;
  }

 private:
  template <uint32_t kCount>
  static uint32_t& chain(uint32_t (&chains)[kCount], uint64_t key) {
    return chains[(key * 0x9e3779b97f4a7c15 >> 40) % kCount];
  }

  // biopsy reads while we write.
  static void publish(uint32_t& last, uint32_t index) {
    __atomic_store_n(&last, index, __ATOMIC_RELEASE);
  }

  uint32_t run_out() {
    header_.phase = Phase::kFull;
    return 0;
  }

  // A method made by define_method has the events of its block as well, and those are used.
  bool is_of_plain_method(const Trace& trace) const {
    return trace.id == 0 && kind_of(at_, trace.frame) == kMethodFrame;
  }

  bool begins_focus(const Trace& trace) {
    if (header_.calls_begun == setup_.request.focus.most_calls) return false;
    if (!arena_.functions[callee_of(trace)].is_focus) return false;
    ++header_.calls_begun;
    return true;
  }

  uint32_t callee_of(const Trace& trace) {
    return trace.event == kCCall ? intern(Function::kNamed, trace.id, trace.owner)
                                 : intern(Function::kFrame, word(trace.frame + at_.frame_iseq),
                                          method_of(at_, trace.frame));
  }

  uint32_t intern(Function::Kind kind, uint64_t code, uint64_t owner) {
    uint32_t& first = chain(arena_.function_chains, code + owner * 31);
    for (uint32_t index = first; index != 0; index = arena_.functions[index].next) {
      const Function& known = arena_.functions[index];
      if (known.code == code && known.owner == owner && known.kind == kind) return index;
    }
    const bool is_focus = header_.focus_id != 0 && is_in_focus(kind, code, owner);
    const uint32_t index = header_.last_function + 1;
    if (index == kMostFunctions) return run_out();
    arena_.functions[index] = {code, owner, first, kind, is_focus};
    publish(header_.last_function, first = index);
    return index;
  }

  bool is_in_focus(Function::Kind kind, uint64_t code, uint64_t owner) const {
    if (kind == Function::kNamed) {
      return code == header_.focus_id && is_owner_in_focus(setup_, owner);
    }
    return owner != 0 && id_of_method(at_, owner) == header_.focus_id &&
           is_owner_in_focus(setup_, owner_of_method(at_, owner));
  }

  Fiber* add_fiber(uint64_t context, uint64_t time) {
    uint32_t& first = chain(arena_.fiber_chains, context);
    uint32_t index = 0;
    for (uint32_t at = first; at != 0; at = arena_.fibers[at].next) {
      if (arena_.fibers[at].node == 0) index = at;
      if (arena_.fibers[at].context == context) break;
    }
    if (index == 0) {
      index = header_.last_fiber + 1;
      if (index == kMostFibers) return run_out(), nullptr;
      arena_.fibers[index].next = first;
      publish(header_.last_fiber, first = index);
    }
    Fiber& fiber = arena_.fibers[index];
    fiber.context = context;
    fiber.charged_until = fiber.focus_began = time;
    fiber.collector_time = fiber.collecting_since = 0;
    return &fiber;
  }

  // Those that were called before we came. The outermost frame is a placeholder.
  void add_open_frames(Fiber& fiber, uint64_t end, uint32_t deepest) {
    for (uint32_t depth = 2 * at_.frame_bytes; depth <= deepest; depth += at_.frame_bytes) {
      const uint64_t frame = end - depth;
      const uint32_t kind = kind_of(at_, frame);
      const bool is_ruby = kind == kMethodFrame || kind == kBlockFrame || kind == kClassFrame ||
                           kind == kTopFrame || kind == kEvalFrame;
      const uint64_t code = is_ruby ? word(frame + at_.frame_iseq) : 0;
      if (kind != kCFrame && !has_type(code, kImemo)) continue;
      open(fiber, intern(Function::kFrame, code, method_of(at_, frame)), depth);
    }
  }

  bool open(Fiber& fiber, uint32_t function, uint32_t depth) {
    if (function == 0) return false;
    uint32_t& first = chain(arena_.node_chains, uint64_t{fiber.node} << 20 ^ function);
    uint32_t index = first;
    for (; index != 0; index = arena_.nodes[index].next) {
      const Node& known = arena_.nodes[index];
      if (known.parent == fiber.node && known.function == function && known.depth == depth) break;
    }
    if (index == 0) {
      index = header_.last_node + 1;
      if (index == kMostNodes) return run_out() != 0;
      arena_.nodes[index] = {fiber.node, function, depth, first, 0, 0, 0};
      publish(header_.last_node, first = index);
    }
    fiber.node = index;
    return true;
  }

  void close(Fiber& fiber, uint32_t depth, uint64_t time) {
    if (fiber.node == 0) return;
    while (fiber.node != 0 && arena_.nodes[fiber.node].depth >= depth) {
      fiber.node = arena_.nodes[fiber.node].parent;
    }
    if (fiber.node != 0 || header_.focus_id == 0) return;
    arena_.durations[header_.calls_ended % kMostDurations] = time - fiber.focus_began;
    __atomic_store_n(&header_.calls_ended, header_.calls_ended + 1, __ATOMIC_RELEASE);
    if (header_.calls_ended == kMostDurations && setup_.request.reach == Reach::kAllCalls)
      run_out();
    if (header_.calls_ended == setup_.request.focus.most_calls) header_.phase = Phase::kHasAllCalls;
  }

  void charge(Fiber& fiber, uint64_t time) {
    Node& node = arena_.nodes[fiber.node];
    const uint64_t elapsed = time - fiber.charged_until;
    const uint64_t collecting = fiber.collector_time < elapsed ? fiber.collector_time : elapsed;
    node.own_time += elapsed - collecting;
    node.collector_time += collecting;
    fiber.charged_until = time;
    fiber.collector_time = 0;
  }

  // While a fiber was parked, its thread's time went to others. Under a focus those are not
  // recorded, and the wait is part of the call.
  void resume(Fiber* fiber, uint32_t depth, uint64_t time) const {
    if (fiber == nullptr) return;
    if (depth <= at_.frame_bytes) fiber->node = 0;  // a new one, where an abandoned one was
    if (header_.focus_id == 0) fiber->charged_until = time - fiber->collector_time;
  }

  const Setup& setup_;
  const Offsets& at_;
  Arena& arena_;
  Header& header_;
};

}  // namespace
}  // namespace biopsy::ruby::exact
