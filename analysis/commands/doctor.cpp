#include <fmt/core.h>

#include "commands/invocation.h"
#include "commands/runtimes.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "fibers/snapshot.h"
#include "report/doctor_report.h"
#include "target/modules.h"

namespace biopsy {
namespace {

// Every verdict comes from the check that the command itself would make.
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
  Examination(Invocation& invocation, Checkup& checkup)
      : invocation_(invocation), checkup_(checkup) {}

  void run() {
    if (require("attach", [&] { return attach(); }) &&
        require("runtime", [&] { return identify(); })) {
      checkup_.facts.push_back({"symbols", true, describe_symbols(*target_, build_.code)});
    }
    try_command("heap", [&] { return try_heap(Intrusion::kCopy); });
    try_command("heap --in-place", [&] { return try_heap(Intrusion::kInPlace); });
    try_command("fibers", [&] { return try_fibers(); });
  }

 private:
  bool require(std::string topic, const std::function<std::string()>& check) {
    return checkup_.facts.emplace_back(attempt(std::move(topic), check)).is_fine;
  }

  void try_command(std::string name, const std::function<std::string()>& check) {
    const Finding& last = checkup_.facts.back();
    checkup_.commands.push_back(last.is_fine ? attempt(std::move(name), check)
                                             : Finding{name, false, "see " + last.topic, last.fix});
  }

  std::string attach() {
    target_ = invocation_.open_target();
    checkup_.target = target_->name();
    invocation_.add_pause(target_->while_stopped([](const std::vector<Thread>&) {}));
    return "it can be stopped and read";
  }

  std::string identify() {
    runtime_ = &detect_runtime(*target_);
    checkup_.runtime = runtime_->name;
    build_ = runtime_->identify(*target_);
    checkup_.version = build_.version;
    return fmt::format("{} {}", runtime_->name,
                       build_.version.empty() ? "(its version is not recorded)" : build_.version);
  }

  std::string try_heap(Intrusion intrusion) {
    if (build_.obstacle_to_dump) throw Error(*build_.obstacle_to_dump);
    if (intrusion == Intrusion::kInPlace && runtime_->read_heap != nullptr) {
      return "its threads would wait while the heap is read";
    }
    const Clearance clearance = target_->check_intrusion(intrusion);
    invocation_.add_pause(clearance.pause);
    if (intrusion == Intrusion::kInPlace) return "its threads would wait for the whole dump";
    if (clearance.expected_pause == Duration()) return "through a copy";
    return "through a copy, with a pause of about " + format_duration(clearance.expected_pause);
  }

  std::string try_fibers() {
    if (runtime_->read_fibers == nullptr) throw unsupported(*runtime_, *target_, "list its fibers");
    const FiberSnapshot snapshot =
        runtime_->read_fibers(*target_, {.reachability = false}, invocation_.monitor());
    invocation_.add_pause(snapshot.pause);
    return snapshot.notes.empty() ? "with names and lines" : snapshot.notes.front();
  }

  Invocation& invocation_;
  Checkup& checkup_;
  std::unique_ptr<Target> target_;
  const Runtime* runtime_ = nullptr;
  RuntimeBuild build_;
};

std::unique_ptr<Report> run(Invocation& invocation) {
  Checkup checkup{.host = invocation.front_end().examine_host()};
  const auto pid = invocation.arguments().text(options::kPid);
  if (pid || invocation.front_end().process_stop()) {
    checkup.target = pid ? "process " + *pid : "the debugger's process";
    Examination(invocation, checkup).run();
  }
  if (invocation.pause() > Duration()) {
    invocation.tell(fmt::format("The checks paused {} for {} in all.", checkup.target,
                                format_duration(*invocation.pause())));
  }
  return std::make_unique<DoctorReport>(std::move(checkup));
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "check what works here and on a process, and how to fix the rest",
          .details = R"(
Checks this machine and, if there is one, a process: its runtime, version and
symbols, our permissions, and which commands will work on it. Each "no" comes
with its fix. The process is stopped briefly, and nothing is run in it.

  biopsy doctor -p 4211)",
          .options = {options::kPid, options::kMaxPause, options::kSkipCheck},
          .run = run};
}

}  // namespace biopsy
