#pragma once

#include "attach/launch/child.h"
#include "attach/targets/ptrace_target.h"

namespace biopsy {

// A program that we started; see FrontEnd::start_program(). Memory and files are read from its
// holder all along, so an exit or an exec never cuts a read short.
class LaunchedTarget : public PtraceTarget {
 public:
  LaunchedTarget(std::unique_ptr<Child> child, std::string executable)
      : PtraceTarget(child->pid(), std::move(executable)),
        child_(std::move(child)),
        holder_(child_->holder(), "") {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    return holder_.read_some(address, into);
  }
  void read_pieces(std::span<Piece> pieces) const override { holder_.read_pieces(pieces); }
  std::vector<Mapping> mappings() const override { return holder_.mappings(); }
  Address entry_point() const override { return holder_.entry_point(); }
  Descriptor open_mapped_file(const Mapping& mapping) const override {
    return holder_.open_mapped_file(mapping);
  }
  Descriptor open_path(const std::string& path) const override { return holder_.open_path(path); }

  bool is_live() const override { return !has_execed() && !exit_status(); }
  std::optional<int> exit_status() const override { return child_->exit_status(); }
  bool has_execed() const override { return child_->has_execed(); }

  Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) override;
  void follow_closely(Duration stretch) override;
  void check_stop(Duration estimate) const override;
  SampledRun run_with(const Sampler& sampler, std::optional<Duration> duration,
                      Monitor& monitor) override;
  std::unique_ptr<Copy> make_copy(Monitor& monitor) override;
  Clearance check_intrusion(Intrusion intrusion) override;
  std::unique_ptr<Injector> open_injector(Monitor& monitor) override;

 private:
  SampledRun::End run_briefly(Duration at_most, const Ticker& ticker) override;
  bool has_ended() const override {
    return outlasts_exec_ ? exit_status().has_value() : !is_live();
  }
  void require_live() const;

  std::unique_ptr<Child> child_;
  PtraceTarget holder_;
  bool outlasts_exec_ = false;
};

}  // namespace biopsy
