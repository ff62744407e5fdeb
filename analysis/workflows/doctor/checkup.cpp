#include "workflows/doctor/checkup.h"

#include <fmt/core.h>

#include <functional>
#include <map>

#include "base/text.h"
#include "fibers/cpu_time/probe.h"
#include "findings/vitals.h"
#include "runtime/heap_reader.h"
#include "runtime/tracing_switch.h"
#include "target/symbols/modules.h"
#include "workflows/fibers/fiber_looks.h"
#include "workflows/profile/profilers.h"

namespace biopsy {
namespace {

Finding attempt(std::string topic, const std::function<std::string()>& check) {
  try {
    std::string detail = check();
    return {std::move(topic), true, std::move(detail)};
  } catch (const Error& error) {
    return {std::move(topic), false, error.what(), error.next_step()};
  }
}

std::string describe_symbols(const Target& target, Address in_runtime) {
  const Modules modules(target);
  const Module* module = modules.at(in_runtime);
  if (module == nullptr) return "unknown";
  const ElfFile* file = module->file();
  return fmt::format("{} {}", module->path(),
                     file == nullptr          ? "cannot be opened, so only its exports are known"
                     : file->is_stripped()    ? "is stripped"
                     : file->has_debug_info() ? "has symbols, and some or all debug info"
                                              : "has symbols but no debug info");
}

class Examination {
 public:
  Examination(WorkflowContext& context, std::string symbols_file, Checkup& checkup)
      : context_(context),
        monitor_(context.monitor()),
        checkup_(checkup),
        symbols_file_(std::move(symbols_file)) {}

  void run() {
    attach_ = checkup_.facts.emplace_back(attempt("attach", [&] { return attach(); }));
    // One that cannot be stopped, as under another tracer, may still be read.
    if (target_ &&
        checkup_.facts.emplace_back(attempt("runtime", [&] { return identify(); })).is_fine) {
      checkup_.facts.push_back({"symbols", true, describe_symbols(*target_, build_.code)});
    }
    const Finding fibers = attempt_command("fibers", [&] { return try_fibers(); });
    try_command("heap", [&] { return try_dump(Intrusion::kCopy); });
    try_command("heap --in-place", [&] { return try_dump(Intrusion::kInPlace); });
    checkup_.commands.push_back(fibers);
    try_command("heap track", [&] { return try_tracking(); });
    try_command("heap leaks",
                [&] { return "each snapshot " + try_heap(Intrusion::kCopy) + doubt_of_room(); });
    try_command("heap malloc", [&] { return try_malloc(); });
    try_command("tracing", [&] { return try_tracing(); });
    try_command("tracing record", [&] { return try_recording(); });
    try_command("profile", [&] { return try_profile(); });
    try_command("watch", [&] { return try_watch(); });
  }

 private:
  static void require(const Finding& fact) {
    if (!fact.is_fine) throw Error("see " + fact.topic, fact.fix);
  }

  Finding attempt_command(std::string name, const std::function<std::string()>& check) {
    Finding finding = attempt(std::move(name), [&] {
      require(checkup_.facts.back());
      return check();
    });
    monitor_.check();  // --timeout is no verdict
    return finding;
  }

  void try_command(std::string name, const std::function<std::string()>& check) {
    checkup_.commands.push_back(attempt_command(std::move(name), check));
  }

  std::string attach() {
    target_ = context_.open_target();
    checkup_.target = target_->name();
    context_.add_pause(target_->while_stopped([](const std::vector<Thread>&) {}));
    return "it can be stopped and read";
  }

  std::string identify() {
    runtime_ = &context_.runtimes().detect(*target_);
    checkup_.runtime = runtime_->name();
    build_ = runtime_->identify(*target_);
    checkup_.version = build_.version;
    return fmt::format("{} {}", runtime_->name(),
                       build_.version.empty() ? "(its version is not recorded)" : build_.version);
  }

  // Each check is a stop, so it is made once.
  Clearance clear(Intrusion intrusion) {
    require(attach_);
    if (const auto refused = refusals_.find(intrusion); refused != refusals_.end()) {
      throw Error(refused->second);
    }
    if (!clearances_.contains(intrusion)) {
      try {
        clearances_.emplace(intrusion, target_->check_intrusion(intrusion));
      } catch (const Error& error) {
        refusals_.emplace(intrusion, error);
        throw;
      }
      context_.add_pause(clearances_.at(intrusion).pause);
    }
    return clearances_.at(intrusion);
  }

  std::string try_dump(Intrusion intrusion) {
    require(attach_);
    if (build_.obstacle_to_dump) throw Error(*build_.obstacle_to_dump);
    return try_heap(intrusion);
  }

  std::string try_heap(Intrusion intrusion) {
    require(attach_);
    const auto& reader = runtime_->require<HeapReader>(*target_);
    if (intrusion == Intrusion::kInPlace) {
      if (!reader.runs_code_for_heap()) return "its threads would wait while the heap is read";
      require_free_gvl();
      clear(intrusion);
      return "its threads would wait for the whole dump";
    }
    const auto [way, pause] =
        reader.check_heap(*target_, [&] { return clear(intrusion).expected_pause; });
    const std::string words =
        fmt::format("{}{}", is_gvl_blocked_ ? "as an estimate, while the GVL is held; " : "", way);
    if (pause == Duration()) return words;
    return fmt::format("{}, with a pause of about {}", words, format_duration(pause));
  }

  void require_free_gvl() const {
    if (!is_gvl_blocked_) return;
    throw Error("a thread is blocked in native code with the GVL, so no Ruby code can run.",
                "`biopsy fibers -d 2s` shows where.");
  }

  // A graph takes about as much as the heap that it is of.
  std::string doubt_of_room() const try {
    const LiveProcess& process = live_process_of(*target_);
    if (const auto usage = process.processes().usage(process.pid())) {
      target_->check_room(usage->resident_bytes);
    }
    return "";
  } catch (const Unsafe&) {
    return ", but only a dump is likely to fit in memory here, and no analysis";
  }

  std::string try_fibers() {
    require(attach_);
    FiberLooks looks(*runtime_, *target_, {.reachability = false, .symbols_file = symbols_file_},
                     monitor_);
    const FiberSnapshot snapshot = looks.look_at_gvl();
    is_gvl_blocked_ = has_verdict(snapshot, Fiber::Stuck::kBlocksGvl);
    context_.add_pause(snapshot.pause);
    sees_fibers_ = true;
    return snapshot.notes.empty() ? "with names and lines" : snapshot.notes.front();
  }

  std::string try_tracking() {
    runtime_->require<AllocationTracker>(*target_).check_allocators(*target_, symbols_file_);
    clear(Intrusion::kHooks);
    return "by hooks on its allocator";
  }

  std::string try_malloc() {
    const native::MallocOptions options{.makes_copy = false, .symbols_file = symbols_file_};
    return "of " + native::read_malloc(*target_, options, monitor_).allocator;
  }

  std::string try_tracing() {
    const auto& tracing = runtime_->require<TracingSwitch>(*target_);
    const TracingStatus status = tracing.tracing_status(*target_, monitor_);
    if (!status.available) throw Error("there is no tracing to switch on.", status.why_not);
    has_tracing_ = true;
    // The part of Ruby that writes dumps also traces.
    if (build_.obstacle_to_dump) throw Error(*build_.obstacle_to_dump);
    require_free_gvl();
    clear(tracing.tracing_intrusion());
    if (!status.sections.empty()) return "it is on now: " + join(status.sections, ", ");
    return std::string(tracing.tracing_in_brief());
  }

  std::string try_recording() {
    if (has_tracing_ && runtime_->find<SchedulerEvents>() != nullptr) {
      clear(runtime_->require<TracingSwitch>(*target_).tracing_intrusion());
      return "by events";
    }
    runtime_->require<UsageSampler>(*target_).sample_usage(*target_, symbols_file_, monitor_);
    return "by samples, with no stop";
  }

  // A profile that ends before its first sample.
  std::string try_profile() {
    const LiveProcess& process = live_process_of(*target_);
    Profilers profilers({.options = {.symbols_file = symbols_file_, .waits_for_start = false}},
                        process.processes(), monitor_);
    profilers.take(process.pid(), target_, *runtime_);
    const Recording recording = profilers.finish();
    if (profilers.breakdown()) throw Error(*profilers.breakdown());
    if (recording.pause) require(attach_);  // it would sample by stops
    return recording.notes.empty() ? "by samples, with no stop" : join(recording.notes, " ");
  }

  // It always runs, so the question is which of its columns will have figures.
  std::string try_watch() {
    Vitals vitals;
    vitals[Gauge::kResident] = vitals[Gauge::kCpu] = 0;
    if (sees_fibers_) vitals[Gauge::kFibers] = vitals[Gauge::kStuck] = 0;
    std::string reason;
    try {
      if (const auto* reader = runtime_->find<CollectorReader>())
        reader->open_collector (*target_)(vitals);
    } catch (const Error& error) {
      reason = fmt::format(": {} {}", error.what(), error.next_step());
    }
    std::vector<std::string> unknown;
    for (const GaugeSpelling& each : kGauges) {
      if (!vitals[each.gauge] && each.is_usual()) unknown.emplace_back(each.word);
    }
    return unknown.empty() ? "with every column" : "without " + join(unknown, ", ") + reason;
  }

  WorkflowContext& context_;
  Monitor& monitor_;
  Checkup& checkup_;
  std::string symbols_file_;
  std::shared_ptr<Target> target_;
  Finding attach_;
  const Runtime* runtime_ = nullptr;
  RuntimeBuild build_;
  std::map<Intrusion, Clearance> clearances_;
  std::map<Intrusion, Error> refusals_;
  bool sees_fibers_ = false;
  bool has_tracing_ = false;
  bool is_gvl_blocked_ = false;
};

}  // namespace

void check_up_on_process(WorkflowContext& context, const std::string& symbols_file,
                         Checkup& checkup) {
  Examination(context, symbols_file, checkup).run();
}

}  // namespace biopsy
