// Ways to die, as a Ruby extension for crashes.rb and as a library for crashes.cr.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef uintptr_t VALUE;

static const char* volatile bad_string = (const char*)8;
static void (*volatile bad_function)(void) = (void (*)(void))16;
static volatile size_t result;

static void* own_thread(void* unused) {
  result = strlen(bad_string);
  return unused;
}

static int begins(const char* text, const char* start) {
  return strstr(text, start) == text;
}

void die_in_c(const char* how) {
  if (begins(how, "abort")) abort();
  if (begins(how, "jump")) bad_function();
  if (begins(how, "bus")) {
    // Next to a stack, Ruby would take it for an overflow.
    const char* empty = mmap((void*)0x40000000, 4096, PROT_READ, MAP_SHARED | MAP_FIXED,
                             memfd_create("empty", 0), 0);
    result = *(const volatile char*)empty;
  }
  if (begins(how, "thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, own_thread, NULL);
    pthread_join(thread, NULL);
  }
  if (begins(how, "wreck")) *(void**)dlsym(RTLD_DEFAULT, "ruby_current_vm_ptr") = NULL;
  if (begins(how, "scribble")) {
    // Over the environment of the context's innermost frame. Ruby's own report would trip on that.
    (*(uintptr_t***)dlsym(RTLD_DEFAULT, "ruby_current_ec"))[2][4] = 0x3000000018;
    signal(SIGSEGV, SIG_DFL);
  }
  result = strlen(bad_string);
}

static VALUE die_method(VALUE self, VALUE how) {
  // Ruby's report overflows its own stack for signals, by as much as the processor has registers.
  static char room[256 << 10];
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
  const char* (*text_of)(VALUE*) = dlsym(RTLD_DEFAULT, "rb_string_value_cstr");
  die_in_c(text_of(&how));
  return self;
}

static VALUE yield_from_c(VALUE self, VALUE value) {
  VALUE (*yield)(VALUE) = dlsym(RTLD_DEFAULT, "rb_yield");
  yield(value);
  return self;
}

void Init_crashes(void) {
  void (*define)(const char*, VALUE (*)(VALUE, VALUE), int) =
      dlsym(RTLD_DEFAULT, "rb_define_global_function");
  define("die", die_method, 1);
  define("through_c", yield_from_c, 1);
}
