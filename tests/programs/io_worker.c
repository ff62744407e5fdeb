// Preloaded, it gives a process one of io_uring's worker threads, blocked in a request.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void* map_part(int ring, off_t part) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
}

__attribute__((constructor)) static void block_a_worker(void) {
  struct io_uring_params parameters = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 4, &parameters);
  int from[2];
  int to[2];
  if (ring < 0 || pipe(from) != 0 || pipe(to) != 0) return;

  // A splice is always a worker's job, and nobody writes to this pipe.
  struct io_uring_sqe* request = map_part(ring, IORING_OFF_SQES);
  request->opcode = IORING_OP_SPLICE;
  request->splice_fd_in = from[0];
  request->fd = to[1];
  request->off = request->splice_off_in = -1;
  request->len = 1;
  char* queue = map_part(ring, IORING_OFF_SQ_RING);
  *(volatile unsigned*)(queue + parameters.sq_off.tail) = 1;
  syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0);
  unsetenv("LD_PRELOAD");
}
