// A C extension of any Ruby, and a library for Crystal, that leaks, fragments and checks malloc.
// It declares the little that it needs of Ruby, so that one build loads in every release.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef uintptr_t VALUE;

static void* volatile last;

__attribute__((noinline)) void leak_buffer(long bytes) {
  last = memset(malloc(bytes), 1, bytes);
}

static void* find(const char* name) {
  static void* cpp;
  if (cpp == NULL) cpp = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_GLOBAL);
  return dlsym(RTLD_DEFAULT, name);
}

static void* mapped(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Each makes two allocations, and frees one. The size of the other is in its name.
#define KIND(name) __attribute__((noinline)) static void name(void)
KIND(calloc_3000) { free(last = calloc(3, 1000)), last = calloc(3, 1000); }
KIND(realloc_900000) { last = realloc(last = malloc(10), 900000); }
KIND(realloc_of_null_700) { free(last = malloc(700)), last = NULL, last = realloc(last, 700); }
KIND(aligned_4096) { free(last = aligned_alloc(64, 4096)), last = aligned_alloc(64, 4096); }
KIND(strdup_6) { free(last = strdup("hello")), last = strdup("hello"); }
KIND(posix_memalign_800) {
  void* place = NULL;
  if (posix_memalign(&place, 256, 800) == 0) free(last = place);
  if (posix_memalign(&place, 256, 800) == 0) last = place;
}
KIND(mmap_8192) {
  munmap(mapped(4096), 4096);
  char* pages = memset(mapped(16384), 1, 16384);
  munmap(pages, 4096), munmap(pages + 12288, 4096);
}
KIND(mremap_65536) { last = memset(mremap(mapped(4096), 4096, 65536, MREMAP_MAYMOVE), 1, 65536); }

static void* (*operator_new)(size_t);
static void (*operator_delete)(void*);
KIND(new_500) { operator_delete(operator_new(500)), last = operator_new(500); }

long leak_each_kind(long rounds) {
  if (rounds == 0) operator_new = find("_Znwm"), operator_delete = find("_ZdlPv");
  for (long round = 0; round < rounds; ++round) {
    calloc_3000(), realloc_900000(), realloc_of_null_700(), aligned_4096(), strdup_6();
    posix_memalign_800(), mmap_8192(), mremap_65536();
    if (operator_new != NULL) new_500();
  }
  return operator_new != NULL;
}

// Of `count` buffers of 20,000 bytes, every fourth stays.
long fragment(long count) {
  void** all = malloc(count * sizeof *all);
  for (long i = 0; i < count; ++i) all[i] = memset(malloc(20000), 1, 20000);
  for (long i = 0; i < count; ++i) {
    if (i % 4 != 0) free(all[i]);
  }
  last = all;
  return 0;
}

long grow_buffer(long bytes) {
  static char* buffer;
  static long size;
  buffer = realloc(buffer, size + bytes);
  memset(buffer + size, 1, bytes);
  return size += bytes;
}

long map_pages(long count) {
  last = memset(mapped(count * 4096), 1, count * 4096);
  return 0;
}

// Neighbours with other permissions are not merged.
long map_apart(long count) {
  char* pages = mapped(count * 4096);
  for (long page = 0; page < count; page += 2) mprotect(pages + page * 4096, 4096, PROT_READ);
  return 0;
}

static long figure_of_jemalloc(const char* name) {
  int (*control)(const char*, void*, size_t*, void*, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
  size_t value = 1, size = sizeof value;
  control("epoch", NULL, NULL, &value, size);
  control(name, &value, &size, NULL, 0);
  return (long)value;
}

// The allocator's own count of the bytes in use, or of the free ones. musl has none.
long own_figure(long of_free) {
  struct figures {
    size_t of[10];
  } (*glibcs)(void) = dlsym(RTLD_DEFAULT, "mallinfo2");
  if (dlsym(RTLD_DEFAULT, "mallctl") != NULL) {
    const long used = figure_of_jemalloc("stats.allocated");
    const long dirty = figure_of_jemalloc("stats.arenas.4096.pdirty") * 4096;
    return of_free ? dirty + figure_of_jemalloc("stats.active") - used : used;
  }
  if (glibcs == NULL) return -1;
  const struct figures all = glibcs();
  return (long)(of_free ? all.of[8] : all.of[7] + all.of[4]);
}

static volatile long rounds_done;

static void* allocate_and_check(void* seed) {
  enum { kSlots = 64 };
  unsigned char* held[kSlots] = {0};
  size_t sizes[kSlots] = {0};
  for (unsigned state = (uintptr_t)seed, turn = 1;; ++turn) {
    const int slot = rand_r(&state) % kSlots;
    const size_t size = 1 + rand_r(&state) % (turn % 97 == 0 ? 400000 : 2000);
    for (size_t at = 0; at < sizes[slot]; at += 61) {
      if (held[slot][at] != slot) abort();
    }
    if (turn % 3 == 0) free(held[slot]), held[slot] = NULL;
    held[slot] = memset(realloc(held[slot], sizes[slot] = size), slot, size);
    if (turn % 1000 != 0) continue;
    if (turn % 8000 == 0) {
      int status = 0;
      const pid_t child = fork();
      if (child == 0) free(last = calloc(1, 300000)), _exit(7);
      while (waitpid(child, &status, 0) < 0) continue;
      if (status != 7 << 8) abort();
    }
    __atomic_add_fetch(&rounds_done, 1, __ATOMIC_RELAXED);
    usleep(2000);
  }
}

// Starts so many threads that allocate, check their bytes and fork. Gives the rounds so far.
long work(long threads) {
  for (pthread_t thread; threads > 0; --threads) {
    if (pthread_create(&thread, NULL, allocate_and_check, (void*)threads) != 0) abort();
  }
  return rounds_done;
}

static void* wait_for_ever(void* unused) {
  for (;;) pause();
}

long idle_threads(long count) {
  for (pthread_t thread; count > 0; --count) pthread_create(&thread, NULL, wait_for_ever, NULL);
  return 0;
}

#define METHOD(name) \
  static VALUE name##_method(VALUE self, VALUE number) { return (VALUE)name((long)number >> 1) << 1 | 1; }
METHOD(leak_each_kind) METHOD(fragment) METHOD(own_figure) METHOD(work) METHOD(grow_buffer) METHOD(map_pages) METHOD(map_apart)

static VALUE leak_buffer_method(VALUE self, VALUE bytes) {
  leak_buffer((long)bytes >> 1);
  return bytes;
}

void Init_native_work(void) {
  void (*define)(const char*, VALUE (*)(VALUE, VALUE), int) =
      dlsym(RTLD_DEFAULT, "rb_define_global_function");
  define("leak_buffer", leak_buffer_method, 1);
  define("leak_each_kind", leak_each_kind_method, 1);
  define("fragment", fragment_method, 1);
  define("own_figure", own_figure_method, 1);
  define("map_pages", map_pages_method, 1);
  define("map_apart", map_apart_method, 1);
  define("grow_buffer", grow_buffer_method, 1);
  define("work", work_method, 1);
}
