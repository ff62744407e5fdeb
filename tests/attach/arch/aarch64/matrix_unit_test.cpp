#include <doctest/doctest.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/targets/ptrace_target.h"
#include "support/environment.h"
#include "support/process.h"
#include "target/copy.h"

namespace biopsy::test {
namespace {

// The bits of SVCR.
constexpr uint64_t kStreaming = 1, kMatrixOn = 2;

// A child that counts for as long as SME stays in that state.
class Counter {
 public:
  explicit Counter(uint64_t state) {
    if (pid_ != 0) return;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (const uint64_t each : {kStreaming | kMatrixOn, state}) {
      asm volatile("msr s3_3_c4_c2_2, %0" ::"r"(each));
    }
    for (uint64_t now = state; now == state;) {
      *count_ = *count_ + 1;
      asm volatile("mrs %0, s3_3_c4_c2_2" : "=r"(now));
    }
    _exit(1);
  }
  Counter(const Counter&) = delete;
  ~Counter() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  int pid() const { return pid_; }
  void see_it_count() const {
    wait_until("it counts", [&, before = *count_] { return *count_ > before + 2; });
  }

 private:
  volatile uint64_t* count_ = static_cast<uint64_t*>(
      mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int pid_ = fork();
};

TEST_CASE("a thread is refused while it computes with SME, and not after") {
  if ((getauxval(AT_HWCAP2) >> 23 & 1) == 0) return skip("this processor or kernel has no SME");
  for (const uint64_t state : {kStreaming, kMatrixOn, kStreaming | kMatrixOn, uint64_t{0}}) {
    INFO(state);
    const Counter counter(state);
    counter.see_it_count();
    PtraceTarget target(counter.pid(), build_path("biopsy"));
    target.set_safeguards({.max_pause = std::chrono::minutes(1)});
    Monitor silent;
    if (state == 0) {
      CHECK(target.make_copy(silent) != nullptr);
    } else {
      CHECK_THROWS_WITH(target.make_copy(silent), doctest::Contains("computing with SME"));
    }
    counter.see_it_count();
  }
}

}  // namespace
}  // namespace biopsy::test
