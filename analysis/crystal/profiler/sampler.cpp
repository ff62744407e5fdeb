#include "crystal/profiler/sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "crystal/fibers/activity.h"
#include "crystal/profiler/fiber_finder.h"
#include "crystal/profiler/parked_stacks.h"
#include "profile/profiler.h"
#include "target/kernel_threads.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kLongestName = 80;
constexpr const char* kNoFiber = "(no fiber)";
constexpr const char* kNoThread = "(parked)";

class StackSampler : public Profiler {
 public:
  StackSampler(const Target& target, const ProfileOptions& options, Recording& recording)
      : target_(target), options_(options), recording_(recording), reader_(make_reader()) {
    find_fibers();
    const bool is_wall_time = options.mode == ProfileOptions::Mode::kWall;
    tap_ = kernel_threads_of(target).tap_stacks({options.rate, is_wall_time});
  }

  bool tick() override {
    try {
      if (!tap_->take(listener_)) return false;
      if (options_.parked_fibers && options_.mode == ProfileOptions::Mode::kWall) add_parked();
      if (has_lost_callers_) library_checks_.spend_on([&] { follow_libraries(); });
    } catch (const Error&) {
      if (tap_->is_running()) throw;
      return false;
    }
    return true;
  }

  // Only a look in wall mode under a debugger counts for no more than itself.
  bool makes_up_for_missed_ticks() const override {
    return options_.mode == ProfileOptions::Mode::kCpu || !target_.stands_still();
  }

  void finish(Monitor& /*monitor*/) override {
    const StackTap::Summary summary = tap_->finish(listener_);
    count_parked();
    if (summary.pause) recording_.pause = recording_.pause.value_or(Duration()) + *summary.pause;
    for (const std::string& text : summary.notes) note(text);
    if (!reader_->knows_collector()) {
      note("The collector's code was not found, so a collection shows as its own frames.");
    }
    if (!fibers_ && is_past_main_) note("No list of fibers was found, so samples name none.");
    if (const auto text =
            note_on_names(reader_->executable(), reader_->symbolizer().standard_library())) {
      note(*text);
    }
  }

 private:
  struct Counted {
    OwnerId owner = 0;
    StackId stack = kEmptyStack;
  };

  std::unique_ptr<StackReader> make_reader() const {
    return std::make_unique<StackReader>(target_, options_.symbols_file, recording_.profile);
  }

  void note(const std::string& text) {
    std::vector<std::string>& notes = recording_.notes;
    if (std::find(notes.begin(), notes.end(), text) == notes.end()) notes.push_back(text);
  }

  // A program that has only just started has none yet.
  void find_fibers() {
    if (fibers_) return;
    probes_.spend_on([&] {
      const auto layout = probe_layout(CachedMemory(target_), reader_->executable());
      if (!layout) return;
      main_proc_ = layout->main_proc;
      fibers_.emplace(target_, *layout);
      parked_.emplace(target_, *layout);
    });
  }

  void follow_libraries() {
    has_lost_callers_ = false;
    if (reader_->is_outdated()) reader_ = make_reader();
  }

  void add(const StackTap::Sample& sample) {
    const bool is_helper = is_marker_thread(sample.thread_name);
    // These only sleep between chores.
    if (sample.is_blocked && (is_helper || sample.thread_name == kMonitorThread)) return;
    auto last = last_counted_.find(sample.thread);
    if (!sample.is_unmoved || last == last_counted_.end()) {
      const StackReader::Stack stack = reader_->read(sample);
      has_lost_callers_ = has_lost_callers_ || !stack.is_whole;
      const Owner owner{options_.process, label_of_thread(sample),
                        is_helper ? kNoFiber : label_of_fiber(sample, stack.fiber_bottom)};
      constexpr size_t kMostThreads = 1 << 14;  // which bounds what ended ones leave behind
      if (last_counted_.size() > kMostThreads) last_counted_.clear();
      const Counted counted{recording_.profile.intern_owner(owner), stack.id};
      last = last_counted_.insert_or_assign(sample.thread, counted).first;
    }
    recording_.profile.add_owned(last->second.owner, last->second.stack,
                                 static_cast<double>(sample.periods));
  }

  // With many fibers, one look stands for several ticks.
  void add_parked() {
    find_fibers();
    if (!parked_) return;
    if (tap_->periods() == parked_until_) return;
    parked_looks_.spend_on([&] {
      std::vector<Counted> found;
      recording_.torn_samples +=
          parked_->look(*reader_, [&](const FiberIdentity& fiber, StackId stack) {
            const Owner owner{options_.process, kNoThread, label_of(fiber)};
            found.push_back({recording_.profile.intern_owner(owner), stack});
          });
      last_parked_ = std::move(found);
      count_parked();
    });
  }

  // Gives the last look every tick that none has had yet.
  void count_parked() {
    const uint64_t ticks = tap_->periods() - parked_until_;
    if (ticks == 0) return;
    parked_until_ += ticks;
    for (const Counted& fiber : last_parked_) {
      recording_.profile.add_owned(fiber.owner, fiber.stack, static_cast<double>(ticks));
    }
  }

  std::string label_of_thread(const StackTap::Sample& sample) const {
    if (!options_.tells_fibers_apart) return std::string(sample.thread_name);
    return fmt::format("{} ({})", sample.thread_name, sample.thread);
  }

  std::string label_of_fiber(const StackTap::Sample& sample, Address bottom) {
    // The first spawned fiber proves that the runtime is up, so a probe is due whatever it costs.
    if (bottom && !std::exchange(is_past_main_, true)) probes_.renew();
    find_fibers();
    if (const auto fiber = fibers_ ? fibers_->find(sample, bottom) : std::nullopt) {
      return label_of(*fiber);
    }
    if (bottom) return "(unknown fiber)";
    return sample.is_main_thread && !fibers_ ? "main" : kNoFiber;
  }

  std::string label_of(const FiberIdentity& fiber) {
    if (fiber.name) return shorten(*fiber.name, kLongestName);
    const std::string& site = site_of(fiber.proc);
    if (!options_.tells_fibers_apart) return site.empty() ? "unnamed" : site;
    return to_string(fiber.address) + (site.empty() ? "" : ", " + site);
  }

  const std::string& site_of(Address proc) {
    const auto [known, is_new] = sites_.try_emplace(proc);
    if (is_new && proc != main_proc_ && reader_->executable().segment_at(proc) != nullptr) {
      const Frame site = reader_->symbolizer().site_of_block(proc);
      known->second = site.line != 0
                          ? fmt::format("spawned at {}:{}", base_name(site.file), site.line)
                          : "spawned at " + to_string(proc);
    }
    return known->second;
  }

  const Target& target_;
  ProfileOptions options_;
  Recording& recording_;
  std::unique_ptr<StackReader> reader_;
  std::unique_ptr<StackTap> tap_;
  StackTap::Listener listener_ = [this](const StackTap::Sample& sample) { add(sample); };

  std::optional<FiberFinder> fibers_;
  std::optional<ParkedStacks> parked_;
  Address main_proc_;
  bool is_past_main_ = false;  // a spawned fiber has been seen
  bool has_lost_callers_ = false;
  uint64_t parked_until_ = 0;  // in the tap's periods
  std::vector<Counted> last_parked_;
  Allowance probes_{10};
  Allowance parked_looks_{5};
  Allowance library_checks_{500};
  std::unordered_map<int, Counted> last_counted_;   // by thread
  std::unordered_map<Address, std::string> sites_;  // by block
};

}  // namespace

std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& options,
                                       Recording& recording, Monitor& /*monitor*/) {
  return std::make_unique<StackSampler>(target, options, recording);
}

}  // namespace biopsy::crystal
