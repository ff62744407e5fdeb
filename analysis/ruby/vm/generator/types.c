// Compiled against one Ruby's internal headers, this has the DWARF that a debug build of it would.
// SERIES is 303 for Ruby 3.3.

#include "ruby/ruby.h"
// The rest need the one above.
#include "ruby/io.h"
#include "internal.h"
#include "vm_core.h"
// And these need the VM's.
#include "iseq.h"
#if SERIES >= 300
#include "internal/class.h"
#include "internal/imemo.h"
#include "ractor_core.h"
#endif

// Ruby declares the following in no header, so they are restated as far as biopsy reads them.

struct rb_fiber_struct {
  struct {
    int type_and_arguments[3];
    VALUE self;
    VALUE value;
    void* saved_vm_stack[3];
    void* machine_stack[3];
    rb_execution_context_t saved_ec;
    rb_jmpbuf_t jump_buffer;
#if SERIES < 304
    void* ensure_array;
#endif
    void* jit;
  } cont;
  VALUE first_proc;
  void* prev;
#if SERIES >= 300
  void* resuming_fiber;
#endif
  unsigned status : 2;
};

struct rb_mutex_struct {
#if SERIES >= 400
  rb_serial_t ec_serial;
  void* th;
#elif SERIES >= 300
  void* fiber;
#else
  void* th;
#endif
};

struct __attribute__((packed)) rb_queue {
  void* waiters[2];
  rb_serial_t fork_generation;
  VALUE que;
  int waiting;
};

struct __attribute__((packed)) rb_szqueue {
  struct rb_queue queue;
  int waiting_to_push;
  void* pushers[2];
  long max;
};
