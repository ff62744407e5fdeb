#include "attach/debugger_target.h"

#include <algorithm>

#include "attach/agent/hooks.h"
#include "attach/guarded_copy.h"
#include "attach/guarded_injector.h"
#include "attach/held_process.h"
#include "attach/private_folder.h"
#include "attach/proc.h"
#include "attach/process_locks.h"
#include "attach/stub.h"
#include "attach/tracing/valve.h"
#include "base/numbers.h"
#include "target/ticker.h"

namespace biopsy {
namespace {

int local_pid(Debugger& debugger) {
  const int pid = debugger.pid();
  const std::vector<int> here = proc::threads(pid);
  const std::vector<int> there = debugger.threads();
  const auto is_here = [&](int id) { return std::count(here.begin(), here.end(), id) > 0; };
  if (proc::status(pid).number("TracerPid").value_or(0) == 0 || there.empty() ||
      !std::all_of(there.begin(), there.end(), is_here)) {
    throw Error("the debugger's process is not on this machine.",
                "Run biopsy on the machine, and in the PID namespace, where the process is.");
  }
  return pid;
}

// LLDB hides the register that holds it.
int64_t system_call_of(int thread) {
  const std::string line = read_whole_file(proc::path(thread, "syscall")).value_or("");
  return static_cast<int64_t>(parse_unsigned(line.substr(0, line.find(' '))).value_or(-1));
}

}  // namespace

DebuggerTarget::DebuggerTarget(Debugger& debugger, std::string executable)
    : LocalProcess(local_pid(debugger)), debugger_(debugger), executable_(std::move(executable)) {}

// Directly, which is many times faster than through the debugger.
size_t DebuggerTarget::read_some(Address address, std::span<std::byte> into) const {
  const size_t count = LocalProcess::read_some(address, into);
  if (count != 0 || errno != EPERM) return count;
  if (std::this_thread::get_id() == debugger_thread_) return debugger_.read_memory(address, into);
  throw Error(name() + " can be read only through the debugger, and so not while it runs.",
              "Start the debugger with sudo.");
}

machine::RegisterReader DebuggerTarget::register_reader(int thread) const {
  return [this, thread](const std::string& name) { return debugger_.read_register(thread, name); };
}

std::vector<Thread> DebuggerTarget::threads() const {
  std::vector<int> ids = debugger_.threads();
  std::stable_partition(ids.begin(), ids.end(), [&](int id) { return id == pid(); });
  std::vector<Thread> threads;
  threads.reserve(ids.size());
  for (const int id : ids) {
    threads.push_back({id, machine::general_registers(register_reader(id), system_call_of(id))});
  }
  return threads;
}

Duration DebuggerTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  take_sample(threads());
  return {};
}

SampledRun::End DebuggerTarget::run_briefly(Duration at_most, const Ticker& ticker) {
  return debugger_.run_for(at_most, ticker.is_done());
}

// The debugger holds the process anyway, so there is no pause to limit.
int DebuggerTarget::check(Intrusion intrusion, const std::vector<Thread>& stopped,
                          const guardian::Subject& subject) const {
  Safeguards any_pause = safeguards();
  any_pause.max_pause = Duration::max();
  if (intrusion == Intrusion::kCopy) check_cost_of_copy(any_pause);
  return checked_caller(stopped, subject, intrusion).id;
}

Clearance DebuggerTarget::check_intrusion(Intrusion intrusion) {
  if (intrusion == Intrusion::kHooks || intrusion == Intrusion::kPipe) open_private_folder();
  check(intrusion, threads(), subject_with_stub());
  return {};
}

std::unique_ptr<AllocationHooks> DebuggerTarget::hook_allocations(const AllocationHooks::Plan& plan,
                                                                  Unwinder& unwinder,
                                                                  Monitor& monitor) {
  return agent::hook_allocations({*this, subject_with_stub(), executable_, &debugger_}, plan,
                                 unwinder, monitor);
}

std::shared_ptr<TraceValve> DebuggerTarget::open_trace_valve() {
  return tracing::open_valve({*this, {pid(), safeguards()}, executable_, &debugger_});
}

std::unique_ptr<Injector> DebuggerTarget::open_injector(Monitor& monitor) {
  const guardian::Subject subject = subject_with_stub();
  check(Intrusion::kInPlace, threads(), subject);
  return std::make_unique<DebuggerInjector>(debugger_, executable_, wait_for_turn(pid(), monitor),
                                            subject, monitor);
}

std::unique_ptr<Copy> DebuggerTarget::make_copy(Monitor& monitor) {
  const auto read_code = [this](Address address) {
    char byte = 0;
    debugger_.read_memory(address, std::as_writable_bytes(std::span(&byte, 1)));
    return byte;
  };
  auto copy =
      std::make_unique<GuardedCopy>(executable_, wait_for_turn(pid(), monitor), read_code, monitor);

  const std::vector<Thread> stopped = threads();
  const guardian::Subject subject = subject_with_stub();
  const int caller = check(Intrusion::kCopy, stopped, subject);
  std::vector<guardian::ThreadState> states;
  states.reserve(stopped.size());
  for (const Thread& thread : stopped) {
    states.push_back({thread, machine::vector_registers(register_reader(thread.id))});
  }
  debugger_.write_memory(subject.stub, machine::stub());
  const int64_t result = debugger_.call(caller, subject.stub, {tracer_for_copy_of(pid())});
  copy->begin(guardian::Message(guardian::Kind::kAdoptCopy, subject, result, states));
  return copy;
}

}  // namespace biopsy
