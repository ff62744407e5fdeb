#include "ruby/profiler/sampler.h"

#include <fmt/core.h>

#include <utility>

#include "ruby/profiler/vm_sampler.h"

namespace biopsy::ruby {
namespace {

// Ruby makes its first class some milliseconds before its VM is complete, and nothing says when
// that is. A VM that is still not found after so many tries and so long never will be.
constexpr int kFewestTries = 20;
constexpr Duration kLongestStart = std::chrono::seconds(2);

// Waits for the VM to start, and notices when its program is gone.
class StackSampler : public Profiler {
 public:
  StackSampler(const Target& target, ProfileOptions options, Recording& recording, Monitor& monitor)
      : target_(target),
        options_(std::move(options)),
        recording_(recording),
        modules_(target, options_.symbols_file) {
    const auto images = LoadedImage::all_in(target);
    version_ = find_export(images, "ruby_version").value_or(Address());
    first_class_ = find_export(images, "rb_cObject").value_or(Address());
    version_bytes_ = target.read<uint32_t>(version_);
    try_to_start(monitor);
  }

  bool tick() override {
    if (target_.try_read<uint32_t>(version_) != version_bytes_) return false;
    if (!vm_) {
      Monitor silent;
      try_to_start(silent);
    }
    if (vm_) vm_->tick();
    return true;
  }

  bool makes_up_for_missed_ticks() const override {
    return options_.mode == ProfileOptions::Mode::kCpu;
  }

  void finish(Monitor& /*monitor*/) override {
    if (!vm_) throw why_not_started();
    vm_->finish();
    vm_.reset();
  }

 private:
  Error why_not_started() const {
    if (failure_ && !target_.exit_status()) return *failure_;
    return Error(fmt::format("Ruby had not started in {} by the end.", target_.name()),
                 "Give a longer -d, or see why the program does not start.");
  }

  void try_to_start(Monitor& monitor) {
    if (target_.try_read<uint64_t>(first_class_).value_or(0) == 0) return;
    if (tries_++ == 0) first_try_ = Clock::now();
    const bool is_last = !options_.waits_for_start ||
                         (tries_ > kFewestTries && Clock::now() - first_try_ > kLongestStart);
    try {
      vm_.emplace(target_, modules_, options_, recording_, monitor);
      if (!is_last && !vm_->has_symbols() && tries_ < kFewestTries) {
        vm_.reset();
        throw Error(
            fmt::format("the symbol table of {} is not made yet, or laid out in an unknown way.",
                        target_.name()),
            "Give a longer -d.");
      }
    } catch (const Error& error) {
      monitor.check();
      if (is_last) throw;
      failure_ = error;
    }
  }

  const Target& target_;
  ProfileOptions options_;
  Recording& recording_;
  Modules modules_;
  Address version_;
  uint32_t version_bytes_ = 0;
  Address first_class_;
  int tries_ = 0;
  Clock::time_point first_try_;
  std::optional<Error> failure_;
  std::optional<VmSampler> vm_;
};

}  // namespace

std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                       Recording& recording, Monitor& monitor) {
  return std::make_unique<StackSampler>(target, options, recording, monitor);
}

}  // namespace biopsy::ruby
