#pragma once

#include "ruby/call_counter/shared.h"

// The agent's view of the Ruby that it runs in.
namespace biopsy::ruby::exact {
namespace {

enum Event : uint32_t {
  kCall = 0x8,
  kReturn = 0x10,
  kCCall = 0x20,
  kCReturn = 0x40,
  kBlockCall = 0x100,
  kBlockReturn = 0x200,
  kFiberSwitch = 0x1000,
  kCollectorEnter = 0x2000000,
  kCollectorExit = 0x4000000,
};

constexpr int kSafeWithRawArgument = 1 | 4;

// The start of rb_trace_arg_t.
struct Trace {
  uint32_t event;
  uint64_t context, frame, self, id, called_id, owner;
};

enum FrameKind : uint32_t {
  kMethodFrame = 0x11110001,
  kBlockFrame = 0x22220001,
  kClassFrame = 0x33330001,
  kTopFrame = 0x44440001,
  kCFrame = 0x55550001,
  kEvalFrame = 0x77770001,
};

enum Type : uint8_t { kClass = 2, kModule = 3, kString = 5, kImemo = 26 };

template <typename Result = uint64_t, typename... Arguments>
Result call(uint64_t function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

inline uint64_t word(uint64_t address) {
  return *reinterpret_cast<const uint64_t*>(address);
}

inline Header& header_of(const Setup& setup) {
  return reinterpret_cast<Control*>(setup.control)->header;
}

// At the top level.
inline uint64_t evaluate(const Imports& ruby, const char* source) {
  const uint64_t binding =
      call(ruby.rb_const_get, word(ruby.rb_cObject), call(ruby.rb_intern, "TOPLEVEL_BINDING"));
  const uint64_t text = call(ruby.rb_utf8_str_new_cstr, source);
  return call(ruby.rb_funcallv, binding, call(ruby.rb_intern, "eval"), 1, &text);
}

inline uint64_t now(const Setup& setup) {
  constexpr int kMonotonic = 1;
  uint64_t time[2];
  call<int>(setup.imports.clock_gettime, kMonotonic, time);
  return time[0] * 1'000'000'000 + time[1];
}

inline bool has_type(uint64_t value, Type type) {
  return (value & 7) == 0 && value > 0xff && (word(value) & 0x1f) == type;
}

inline bool is_imemo(uint64_t value, uint64_t kind) {
  return has_type(value, kImemo) && (word(value) >> 12 & 0xf) == kind;
}

// Frames are pushed downwards from here.
inline uint64_t stack_end(const Offsets& at, uint64_t context) {
  return word(context + at.context_stack) + word(context + at.context_stack_words) * 8;
}

inline uint32_t kind_of(const Offsets& at, uint64_t frame) {
  return word(word(frame + at.frame_environment)) & 0x7fff0001;
}

// The entry of the method that a frame is or lies in, or null.
inline uint64_t method_of(const Offsets& at, uint64_t frame) {
  constexpr uint64_t kIsOutermost = 2;
  for (uint64_t scope = word(frame + at.frame_environment);; scope = word(scope - 8) & ~3UL) {
    uint64_t entry = word(scope - 16);
    if (is_imemo(entry, at.imemo_special_variables)) {
      entry = word(entry + at.special_variables_method);
    }
    if (is_imemo(entry, at.imemo_method)) return entry;
    if ((word(scope) & kIsOutermost) != 0) return 0;
  }
}

inline uint64_t id_of_method(const Offsets& at, uint64_t method) {
  return word(word(method + at.method_definition) + at.definition_name);
}

// After the definition come the called name and the owner.
inline uint64_t owner_of_method(const Offsets& at, uint64_t method) {
  return word(method + at.method_definition + 16);
}

inline uint64_t length_of(const char* text) {
  uint64_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}

// The owner's half of names_function(). It runs no Ruby code, and cannot raise.
inline bool is_owner_in_focus(const Setup& setup, uint64_t owner) {
  const Imports& ruby = setup.imports;
  const Focus& focus = setup.request.focus;
  if (focus.separator == 0) return true;
  const bool is_singleton = has_type(owner, kClass) && (word(owner) & setup.at.singleton_flag) != 0;
  if (is_singleton != (focus.separator == '.')) return false;
  if (is_singleton) {
    owner = ruby.rb_class_attached_object != 0
                ? call(ruby.rb_class_attached_object, owner)
                : call(ruby.rb_attr_get, owner, call(ruby.rb_intern, "__attached__"));
  }
  if (!has_type(owner, kClass) && !has_type(owner, kModule)) return false;
  uint64_t string = call(ruby.rb_mod_name, owner);
  if (!has_type(string, kString)) return false;

  const char* name = call<const char*>(ruby.rb_string_value_cstr, &string);
  uint64_t rest = length_of(name);
  for (uint64_t left = length_of(focus.owner); left > 0;) {
    if (rest == 0 || name[--rest] != focus.owner[--left]) return false;
  }
  return rest == 0 || name[rest - 1] == ':';
}

}  // namespace
}  // namespace biopsy::ruby::exact
