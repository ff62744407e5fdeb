// Work in which any damage to a thread shows. Each function gives a complaint, or "".
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__)

#define EACH_VECTOR ".irp n,0,1,2,3,4,5,6,7,8,15,16,23,24,30,31\n"
#define EACH_INTEGER ".irp n,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,30\n"

// The kernel itself changes x8 to restart a sleep.
static int call_gives(long expected, long number, long first, void* second, long third) {
  uint64_t words[2][96] = {{0}};
  for (int i = 0; i < 96; ++i) words[0][i] = words[1][i] = 0x9e3779b97f4a7c15 * (i + 1);
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register void* x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register uint64_t* x21 __asm__("x21") = words[1];
  __asm__ volatile(EACH_VECTOR "ldr q\\n, [x21, 256+16*\\n]\n.endr\n"
                   EACH_INTEGER "ldr x\\n, [x21, 8*\\n]\n.endr\n"
                   "svc 0\n"
                   EACH_VECTOR "str q\\n, [x21, 256+16*\\n]\n.endr\n"
                   EACH_INTEGER "str x\\n, [x21, 8*\\n]\n.endr\n"
                   : "+r"(x8), "+r"(x0), "+r"(x1), "+r"(x2)
                   : "r"(x21)
                   : "x3", "x4", "x5", "x6", "x7", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
                     "x16", "x17", "x18", "x19", "x20", "x30", "v0", "v1", "v2", "v3", "v4", "v5",
                     "v6", "v7", "v8", "v15", "v16", "v23", "v24", "v30", "v31", "memory");
  return x0 == expected && x1 == second && x2 == third &&
         memcmp(words[0], words[1], sizeof words[0]) == 0;
}

// Keeps a count in every lane of an SVE register, and a predicate, through a long loop.
static int keeps_scalable_vectors(long steps) {
  if ((getauxval(AT_HWCAP) & HWCAP_SVE) == 0) return 1;
  long least = 0, lanes = 0, all = 0, left = steps;
  __asm__ volatile(".arch_extension sve\n"
                   "ptrue p1.d\n mov z3.d, 0\n"
                   "1: add z3.d, z3.d, 1\n subs %3, %3, 1\n b.ne 1b\n"
                   "uminv d3, p1, z3.d\n fmov %0, d3\n cntp %1, p1, p1.d\n cntd %2\n"
                   : "=r"(least), "=r"(lanes), "=r"(all), "+r"(left) : : "v3", "cc");
  return least == steps && lanes == all;
}

#else

static int keeps_scalable_vectors(long steps) {
  return 1;
}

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

#endif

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
  if (!keeps_scalable_vectors(steps)) return "a vector was cut short";
  return mix(steps) == mix(steps) ? "" : "a checksum was wrong";
}

const char* signal_mask(long unused) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, 0, &mask);
  return sigismember(&mask, SIGUSR1) ? "signals were left blocked" : "";
}
