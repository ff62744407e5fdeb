// Calls inlined three deep, for comparing lines with addr2line's.
#include <stdio.h>

static inline __attribute__((always_inline)) void inner(int number) {
  printf("%d\n", number * 3);
}

static inline __attribute__((always_inline)) void middle(int count) {
  for (int number = 0; number < count; ++number) {
    const int doubled = 2 * number;
    inner(doubled);
  }
}

__attribute__((noinline)) void outer(int count) {
  middle(count);
  puts("between");
  middle(count + 1);
}

int main(int count, char** words) {
  outer(count);
  return words[0] == NULL;
}
