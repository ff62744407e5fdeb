#pragma once

#include <string>

#include "attach/guardian/subject.h"
#include "attach/procfs/descriptors.h"
#include "attach/procfs/proc_thread.h"
#include "target/kernel_threads.h"
#include "target/live_process.h"
#include "target/target.h"

namespace biopsy {

class Ticker;

// What every live process of this machine has in common, whoever traces it: memory and files.
class LocalProcess : public Target, public KernelThreads, public LiveProcess {
 public:
  // Throws an Error that names the cause if the process is out of our reach. `executable` is the
  // biopsy program, which serves as the guardian.
  LocalProcess(int pid, std::string executable);

  int pid() const final { return pid_; }
  const ProcessTable& processes() const override;
  std::unique_ptr<ProcessPages> open_pages() const override;
  std::unique_ptr<LimitReader> open_limits() const override;
  Descriptor open_memory_for_writing() const override;
  bool limit_tracing(const TracingState& state) override;
  void follow_closely(Duration stretch) override;

  size_t read_some(Address address, std::span<std::byte> into) const override;
  void read_pieces(std::span<Piece> pieces) const override;
  std::string name() const override;
  std::string describe_descriptor(int number) const override {
    return descriptors_.describe(number);
  }
  std::string peer_of(int descriptor) const override { return descriptors_.peer_of(descriptor); }
  std::map<int, ClientSocket> client_sockets() const override;
  std::optional<std::vector<ListeningSocket>> listening_sockets() const override;
  FileLock file_lock_of(int descriptor) const override;
  std::optional<Duration> cpu_time_of(int thread) const override;
  std::optional<Duration> monotonic_time() const override;
  Duration lead_of_timers() const override;
  std::vector<Mapping> mappings() const override;
  Address entry_point() const override;
  Descriptor open_mapped_file(const Mapping& mapping) const override;
  Descriptor open_path(const std::string& path) const override;
  void check_room(uint64_t bytes) const override;
  void check_needs(const Needs& needs, const std::string& job) const override;
  bool let_run(Duration duration, Monitor& monitor) override;
  SampledRun run_with(const Sampler& sampler, std::optional<Duration> duration,
                      Monitor& monitor) override;
  int own_id_of_main_thread() const override;
  std::unique_ptr<KernelThread> watch_thread(int own_id) const override;
  std::unique_ptr<StackTap> tap_stacks(const StackTap::Plan& plan) const override;

 protected:
  const std::string& executable() const { return executable_; }

  // One stretch of a run, which may end early, as when the ticker is done. Gives kElapsed unless
  // the process stopped or was interrupted.
  virtual SampledRun::End run_briefly(Duration at_most, const Ticker& ticker) = 0;

  virtual bool has_ended() const;

  // The program that can stop the process while it is let run. None where a debugger traces it.
  virtual std::string stopping_guardian() const { return {}; }

  // The process as a guardian is told of it, when the stub is to run there.
  guardian::Subject subject_with_stub() const;

  // A byte of its code as `shown`, unless that is a breakpoint which a dead debugger has left.
  std::string original_code(Address address, const Memory& shown) const;

  // LLDB leaves one in the loader when it dies, and a library that we load would hit that.
  void remove_stale_breakpoint(const Memory& shown, Injector& injector) const;

  // Throws Unsafe, or gives the expected pause. `safeguards` may differ from the target's own.
  Duration check_cost_of_copy(const Safeguards& safeguards) const;

 private:
  int pid_;
  std::string executable_;
  Duration stretch_ = std::chrono::milliseconds(300);
  mutable Descriptors descriptors_{pid_};
  mutable proc::ThreadFinder thread_finder_{pid_};
};

}  // namespace biopsy
