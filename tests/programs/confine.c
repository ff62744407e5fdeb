// confine POLICY PROGRAM...: runs the program under a seccomp filter.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), RETURN(action)

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  // "container" is what runtimes do by default. The others also rule on a clone that is no thread
  // and has no exit signal, as ours, and on the file that the hooks share.
  const unsigned on_copy = strcmp(argv[1], "kill") == 0     ? SECCOMP_RET_KILL_PROCESS
                           : strcmp(argv[1], "forbid") == 0 ? SECCOMP_RET_ERRNO | EPERM
                                                            : SECCOMP_RET_ALLOW;
  struct sock_filter steps[] = {
      LOAD(nr),
      ON(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS),
      ON(SYS_close_range, SECCOMP_RET_ERRNO | EPERM),
      ON(SYS_openat2, SECCOMP_RET_ERRNO | EPERM),
      ON(SYS_memfd_create, on_copy),
      ON(SYS_mount, SECCOMP_RET_KILL_PROCESS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0),
      RETURN(SECCOMP_RET_ALLOW),
      LOAD(args[0]),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, 0, 1),
      RETURN(SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, CLONE_UNTRACED | CLONE_THREAD),
      ON(CLONE_UNTRACED, on_copy),
      RETURN(SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return 1;
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 1;
  execvp(argv[2], argv + 2);
  return 127;
}
