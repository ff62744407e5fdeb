#pragma once

#include <cstdint>

namespace biopsy::ruby {

// All that biopsy and the code that runs its jobs in a Ruby have in common.
struct JobState {
  // What Ruby and the C library export.
  uint64_t clock_gettime, rb_thread_current, rb_protect, rb_errinfo, rb_obj_classname;
  uint64_t dlopen, dlsym, rb_string_value_cstr, rb_provide, rb_loaderror;

  uint64_t find_objspace;  // null, or a function that gives its path, or false if it is loaded
  uint64_t work;           // a function, which may raise
  uint64_t clean_up;       // one that is called whatever happened

  // The job can be posted again once these two are zeroed.
  uint64_t started;
  uint64_t outcome;  // a text, set at the very end: kJobDone, or the class of an exception

  uint64_t nanoseconds;  // for which the job held its thread
};

inline constexpr char kJobDone[] = "done";
inline constexpr char kJobCannotDefer[] = "cannot defer";

}  // namespace biopsy::ruby
