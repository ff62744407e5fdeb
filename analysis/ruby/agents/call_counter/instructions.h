#pragma once

#include "vm.h"

// A hook on calls makes Ruby swap instructions for slower ones that check for hooks, in all code
// that it has and will load, and it never swaps them back. This does.
namespace biopsy::ruby::exact {
namespace {

constexpr uint32_t kEventsOfInstructions = 0x3437f;
constexpr uint32_t kUnusedEvent = 0x8000;

inline void ignore_event(uint64_t /*argument*/, const Trace* /*trace*/) {}

// Has Ruby bring its flags, its instructions and its JIT into line with the hooks that there are.
inline void hook_briefly(const Imports& ruby, uint32_t events) {
  constexpr uint64_t kZero = 1;
  call<void>(ruby.rb_add_event_hook2, ignore_event, events, kZero, kSafeWithRawArgument);
  call<int>(ruby.rb_remove_event_hook, ignore_event);
}

// From 3.3 they are not exported. They are the one variable that remembers a hook.
inline uint64_t find_flags(const Setup& setup) {
  const auto* variables = reinterpret_cast<volatile uint32_t*>(setup.rewriting.variables[0]);
  const uint64_t count = (setup.rewriting.variables[1] - setup.rewriting.variables[0]) / 4;
  if (count > sizeof(Arena) / 4) return 0;
  auto* before = reinterpret_cast<uint32_t*>(setup.arena);
  for (uint64_t i = 0; i < count; ++i) before[i] = variables[i];
  hook_briefly(setup.imports, kUnusedEvent);
  uint64_t found = 0;
  for (uint64_t i = 0; i < count; ++i) {
    if (variables[i] == before[i] || variables[i] != (before[i] | kUnusedEvent)) continue;
    if (found != 0) return 0;
    found = setup.rewriting.variables[0] + i * 4;
  }
  if (found != 0) *reinterpret_cast<uint32_t*>(found) &= ~kUnusedEvent;
  return found;
}

// The table is where the two instructions of a known script have their numbers.
inline void find_labels(Setup& setup) {
  const Imports& ruby = setup.imports;
  const uint64_t facts =
      evaluate(ruby,
               "%w[trace_nop putself leave].map { |it| ::RubyVM::INSTRUCTION_NAMES.index(it) || 0 }"
               " << ::RubyVM::InstructionSequence.compile('self')");
  const auto fact = [&](uint64_t index) { return call(ruby.rb_ary_entry, facts, index); };
  const uint64_t count = fact(0) >> 1, self = fact(1) >> 1, leave = fact(2) >> 1;
  const uint64_t body = word(call(ruby.rb_iseqw_to_iseq, fact(3)) + setup.at.iseq_body);
  const auto* code = reinterpret_cast<const uint64_t*>(word(body + setup.at.body_code));
  // A label is told from an operand by its value, so it must be no number that a program has.
  if (count == 0 || count > 250 || code[1] >> 32 == 0) return;
  for (uint64_t at = setup.rewriting.constants[0]; at + 16 * count <= setup.rewriting.constants[1];
       at += 8) {
    const auto* table = reinterpret_cast<const uint64_t*>(at);
    if (table[leave] != code[1] || (table[self] != code[0] && table[count + self] != code[0])) {
      continue;
    }
    setup.rewriting.plain_count = count;
    setup.rewriting.labels = at;
  }
}

// False if it cannot be done in this build. It uses the arena as scratch memory.
inline bool prepare_to_restore(Setup& setup) {
  Rewriting& rewriting = setup.rewriting;
  if (rewriting.flags == 0) rewriting.flags = find_flags(setup);
  if (rewriting.labels == 0) find_labels(setup);
  return rewriting.labels != 0 && rewriting.flags != 0;
}

// Before each hook on all calls.
inline void note_flags(Rewriting& rewriting) {
  if (rewriting.is_due != 0 || rewriting.labels == 0 || rewriting.flags == 0) return;
  rewriting.flags_before = *reinterpret_cast<uint32_t*>(rewriting.flags);
  rewriting.is_due = 1;
}

class Restorer {
 public:
  Restorer(const Setup& setup, uint32_t events)
      : setup_(setup),
        events_(events),
        plain_(reinterpret_cast<const uint64_t*>(setup.rewriting.labels)),
        tracing_(plain_ + setup.rewriting.plain_count) {
    for (volatile uint8_t& slot : slots_) slot = kNone;
    for (uint64_t number = 0; number < setup.rewriting.plain_count; ++number) {
      slot_of(tracing_[number]) = number;
    }
  }

  static int visit_page(uint64_t start, uint64_t end, uint64_t stride, Restorer* self) {
    const uint64_t kind_of_code = self->setup_.at.imemo_method + 1;
    for (uint64_t object = start; object < end; object += stride) {
      if (is_imemo(object, kind_of_code)) self->restore(object);
    }
    return 0;
  }

 private:
  static constexpr uint8_t kNone = 255;

  uint8_t& slot_of(uint64_t label) {
    uint64_t at = label * 0x9e3779b97f4a7c15 >> 54;
    while (slots_[at] != kNone && tracing_[slots_[at]] != label) at = (at + 1) % sizeof slots_;
    return slots_[at];
  }

  // Ruby then puts back what other hooks need, unless it thinks that nothing has changed.
  void restore(uint64_t iseq) {
    const uint64_t body = word(iseq + setup_.at.iseq_body);
    auto* code =
        body != 0 ? reinterpret_cast<uint64_t*>(word(body + setup_.at.body_code)) : nullptr;
    if (code == nullptr) return;
    call<void>(setup_.imports.rb_iseq_trace_set, iseq, events_ | kUnusedEvent);
    const uint32_t words = *reinterpret_cast<const uint32_t*>(body + setup_.at.body_words);
    for (uint32_t i = 0; i < words; ++i) {
      if (const uint8_t number = slot_of(code[i]); number != kNone) code[i] = plain_[number];
    }
    call<void>(setup_.imports.rb_iseq_trace_set, iseq, events_);
  }

  const Setup& setup_;
  uint32_t events_;
  const uint64_t* plain_;
  const uint64_t* tracing_;
  uint8_t slots_[1024];  // the numbers of the tracing instructions, by a hash of their labels
};

// Once our hooks are out. It runs no Ruby code.
inline void restore_instructions(Setup& setup) {
  Rewriting& rewriting = setup.rewriting;
  if (rewriting.is_due == 0) return;
  const uint64_t began = now(setup);
  hook_briefly(setup.imports, kCCall);  // a JIT drops what it compiled of the slow instructions
  auto& flags = *reinterpret_cast<volatile uint32_t*>(rewriting.flags);
  flags = rewriting.flags_before;
  hook_briefly(setup.imports, kUnusedEvent);  // adds what the program has hooked meanwhile
  flags = flags & ~kUnusedEvent;
  Restorer restorer(setup, flags & kEventsOfInstructions);
  call<void>(setup.imports.rb_objspace_each_objects, Restorer::visit_page, &restorer);
  rewriting.is_due = 0;
  rewriting.nanoseconds = now(setup) - began;
}

}  // namespace
}  // namespace biopsy::ruby::exact
