// Preloaded into a debugger that loads a sanitized plugin. Without it ASan starts inside another
// library's call of newlocale, and leaves the C library's locale lock broken.
void __asan_init(void);

__attribute__((constructor)) static void start_sanitizer(void) {
  __asan_init();
}
