// Preloaded into gdb, it refuses writes of the vector registers, as the kernel does to gdb 12 and 13
// on a processor with AMX.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <linux/ptrace.h>
#include <stdint.h>

long ptrace(int request, int thread, uintptr_t what, void* data) {
  if (request == PTRACE_SETREGSET && what == NT_X86_XSTATE) {
    errno = EFAULT;
    return -1;
  }
  long (*real)(int, int, uintptr_t, void*) = dlsym(RTLD_NEXT, "ptrace");
  return real(request, thread, what, data);
}
