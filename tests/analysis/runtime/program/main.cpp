// A program in the toy language. It starts with 100 cells, and after a line of input it leaks more.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <iterator>
#include <new>

#include "../toy_state.h"

int main() {
  void* page =
      mmap(reinterpret_cast<void*>(toy::kStateAddress), sizeof(toy::State), PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (page == MAP_FAILED) return 1;
  auto* state = new (page) toy::State{{{"main", "hoard", true}, {"helper", "doze", false}}};
  const auto add_cell = [&] {
    state->cells[state->cell_count] = new toy::Cell;
    __atomic_add_fetch(&state->cell_count, 1, __ATOMIC_RELEASE);
  };
  while (state->cell_count < 100) add_cell();
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
  for (; state->cell_count < std::size(state->cells); usleep(5'000)) add_cell();
  pause();
}
