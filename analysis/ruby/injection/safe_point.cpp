#include "ruby/injection/safe_point.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

namespace biopsy::ruby {
namespace {

using State = Copy::Progress::State;

constexpr int kMostNudges = 20;
constexpr uint64_t kDataPointerOffset = 32;  // in RData, which is public

// A postponed job is how a signal handler asks for a safe point, so registering one is allowed at
// any instruction. It marks the calling thread, which runs the job when it next checks for
// interrupts.
class JobPoster {
 public:
  JobPoster(Copy& copy, const Interpreter& ruby)
      : copy_(copy),
        ruby_(ruby),
        is_ruby_thread_(ruby.require("ruby_native_thread_p")),
        register_job_(ruby.require("rb_postponed_job_register_one")) {
    // On musl, a thread that ends unmaps its own stack. Something else may be mapped there later.
    for (const auto& [thread, registers] : copy.threads()) {
      if (copy.try_read<uint64_t>(registers.stack_pointer())) threads_.push_back(thread);
    }
  }

  // Which thread has or gets the GVL is unknown, so all are marked.
  void mark_every_thread() {
    for (const int thread : threads_) {
      if (static_cast<int>(copy_.call(thread, is_ruby_thread_, {})) != 0) mark(thread);
    }
  }

  void wake_main_thread() {
    const int thread = copy_.threads().front().id;
    const uint64_t object = copy_.call(thread, ruby_.require("rb_thread_main"), {});
    // Ruby 2.7 marks whichever thread last had the GVL, whoever calls.
    if (const auto current = ruby_.find("ruby_current_execution_context_ptr")) {
      const auto last = copy_.read<uint64_t>(*current);
      copy_.write_word(*current, context_of(Address(object)).value());
      mark(thread);
      copy_.write_word(*current, last);
    }
    copy_.call(thread, ruby_.require("rb_thread_wakeup_alive"), {object});
    copy_.interrupt(thread);
  }

 private:
  void mark(int thread) { copy_.call(thread, register_job_, {0, Copy::kTrap.value(), 0}); }

  // A thread and its execution context point at each other, near the start of both.
  Address context_of(Address thread_object) const {
    using Start = std::array<Address, 8>;
    const auto thread = copy_.read<Address>(thread_object + kDataPointerOffset);
    const auto fields = copy_.read<Start>(thread);
    constexpr size_t kFirstCandidate = 4;  // list links, the object and the VM point back too
    for (size_t i = kFirstCandidate; i < fields.size(); ++i) {
      const auto candidate = copy_.try_read<Start>(fields[i]);
      if (candidate && std::count(candidate->begin(), candidate->end(), thread) > 0)
        return fields[i];
    }
    throw Error("cannot find the main thread's execution context in this build of Ruby.");
  }

  Copy& copy_;
  const Interpreter& ruby_;
  Address is_ruby_thread_;
  Address register_job_;
  std::vector<int> threads_;
};

}  // namespace

int run_to_safe_point(Copy& copy, const Interpreter& ruby, Duration patience) {
  JobPoster jobs(copy, ruby);
  Duration ran{};  // without the marking, which takes long where threads are many
  for (int nudges = 0; nudges < kMostNudges;) {
    jobs.mark_every_thread();
    const auto start = Clock::now();
    const Copy::Progress progress = copy.run();
    if (progress.state == State::kTrapped) return progress.thread;
    if (progress.state == State::kStillRunning) ran += Clock::now() - start;
    if (ran > patience) {
      throw NoSafePoint(
          fmt::format("Ruby reached no safe point in {}: a thread keeps the GVL in native "
                      "code.",
                      format_duration(patience)),
          "Try again when that call has returned.");
    }
    if (progress.state == State::kStillRunning) continue;
    // Either nobody has the GVL, or its holder is in a system call that the copy may not make.
    if (nudges++ == 0) {
      jobs.wake_main_thread();
    } else {
      for (const Thread& thread : copy.threads()) copy.interrupt(thread.id);
    }
  }
  throw NoSafePoint(
      "Ruby reached no safe point: its main thread, or the one with the GVL, is blocked in native "
      "code.",
      "Try again when that call has returned.");
}

}  // namespace biopsy::ruby
