// Work in which any damage to a thread shows. Each function gives a complaint, or "".
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define EACH_VECTOR ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define EACH_INTEGER ".irp n,8,9,10,12,13,14,15\n"

// Makes a system call with a pattern in the other registers. No library hides an EINTR here.
static int call_gives(long expected, long number, long first, void* second, long third) {
  uint64_t words[2][48] = {{0}};
  for (int i = 0; i < 48; ++i) words[0][i] = words[1][i] = 0x9e3779b97f4a7c15 * (i + 1);
  long rdi = first, rdx = third;
  void* rsi = second;
  __asm__ volatile(EACH_VECTOR "movdqu 128+16*\\n(%%rbx), %%xmm\\n\n.endr\n"
                   EACH_INTEGER "mov 8*\\n(%%rbx), %%r\\n\n.endr\n"
                   "syscall\n"
                   EACH_VECTOR "movdqu %%xmm\\n, 128+16*\\n(%%rbx)\n.endr\n"
                   EACH_INTEGER "mov %%r\\n, 8*\\n(%%rbx)\n.endr\n"
                   : "+a"(number), "+D"(rdi), "+S"(rsi), "+d"(rdx)
                   : "b"(words[1])
                   : "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                     "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
                     "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
  return number == expected && rdi == first && rsi == second && rdx == third &&
         memcmp(words[0], words[1], sizeof words[0]) == 0;
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

const char* timed_sleep(long nanoseconds) {
  struct timespec length = {0, nanoseconds};
  const int64_t start = now();
  if (!call_gives(0, SYS_nanosleep, (long)&length, 0, 0)) return "a sleep was damaged";
  return now() - start < nanoseconds ? "a sleep ended early" : "";
}

const char* blocking_read(long nanoseconds) {
  static __thread int timer;
  if (timer == 0) timer = timerfd_create(CLOCK_MONOTONIC, 0);
  timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, nanoseconds}}, 0);
  uint64_t ticks = 0;
  return call_gives(8, SYS_read, timer, &ticks, 8) && ticks == 1 ? "" : "a read was damaged";
}

// No step forgets an error of an earlier one.
__attribute__((noipa)) static uint64_t mix(long steps) {
  uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6;
  double x = 0.5, y = 0.25, z = 0.125;
  while (steps-- > 0) {
    a += f * 3, b ^= a >> 7, c += b * 5, d ^= c << 9, e += d, f ^= e >> 3;
    x += (double)(a & 255), y += x / 1024, z += y / 4096;
  }
  return a ^ b ^ c ^ d ^ e ^ f ^ (uint64_t)(x + y + z);
}

const char* checksum(long steps) {
  return mix(steps) == mix(steps) ? "" : "a checksum was wrong";
}

const char* signal_mask(long unused) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, 0, &mask);
  return sigismember(&mask, SIGUSR1) ? "signals were left blocked" : "";
}
