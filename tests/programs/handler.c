// Waits for ever in a signal handler, above a frame that realigns its stack. First it prints its
// return addresses as the C library's own unwinder finds them.
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void wait_for_ever(int signal_number) {
  void* returns[64];
  const int count = backtrace(returns, 64);
  for (int level = 1; level < count; ++level) printf("%p ", returns[level]);
  printf("\n");
  fflush(stdout);
  while (signal_number != 0) pause();
}

__attribute__((noinline)) int realigned(int length) {
  _Alignas(64) volatile char aligned[64];
  volatile char varying[length];
  aligned[0] = varying[0] = 0;
  raise(SIGUSR1);
  return aligned[0] + varying[0];
}

int main(int count, char** words) {
  signal(SIGUSR1, wait_for_ever);
  return realigned(count) + (words[0] == NULL);
}
