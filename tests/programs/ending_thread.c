// A Ruby extension that keeps the GVL until it finds itself in a copy of its process. There one
// thread ends, and then another is started.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static pid_t original;
static atomic_int has_begun;
static atomic_int is_ending;

static void* end_in_a_copy(void* unused) {
  has_begun = 1;
  while (getpid() == original) sched_yield();
  is_ending = 1;
  return unused;
}

static void start_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, end_in_a_copy, NULL) == 0) pthread_detach(thread);
}

void Init_ending_thread(void) {
  original = getpid();
  start_thread();
  while (!has_begun) sched_yield();
  puts("ready");
  fflush(stdout);
  while (!is_ending) sched_yield();
  sched_yield();  // for the rest of its end
  start_thread();
}
