#pragma once

#include <cstdint>

// The agent knows these too, so nothing here may need a library.
namespace biopsy {

// What a function of the C or C++ library does with memory.
struct NativeCall {
  enum class Kind : uint8_t {
    kPlain,
    kThroughPointer,  // as posix_memalign
    kNew,             // it may throw, so malloc is tried in its place
    kAlignedNew,      // likewise, with aligned_alloc
    kMap,
    kUnmap,
    kRemap,
  };
  static constexpr int8_t kNone = -1;

  Kind kind = Kind::kPlain;

  // Which of its arguments each is.
  int8_t freed = kNone;
  int8_t size = kNone;
  int8_t count = kNone;  // multiplies the size

  bool is_of_mappings() const { return kind >= Kind::kMap; }
};

// How a thread finds the stack of its interpreter. Values grow from that stack's start, and frames
// from its end.
struct InterpreterLayout {
  int32_t thread_local_word = 0;   // from the thread pointer; 0 if there is no interpreter
  int32_t context_in_thread = -1;  // unless that word is the context itself
  int32_t stack_in_context = 0;
  int32_t words_in_context = 0;
  int32_t frame_in_context = 0;
  int32_t top_in_frame = 0;  // the end of the values in use
};

}  // namespace biopsy
