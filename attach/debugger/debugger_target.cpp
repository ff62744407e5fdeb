#include "attach/debugger/debugger_target.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "attach/allocation_hooks/hooks.h"
#include "attach/confinement/confinement.h"
#include "attach/confinement/filters_through_tracer.h"
#include "attach/debugger/debugger_memory.h"
#include "attach/procfs/proc.h"
#include "attach/targets/guarded_copy.h"
#include "attach/targets/guarded_injector.h"
#include "attach/targets/held_process.h"
#include "attach/targets/stub.h"
#include "attach/trace_relay/control.h"
#include "attach/undo/process_locks.h"
#include "attach/undo/undo_store.h"
#include "target/ticker.h"

namespace biopsy {
namespace {

int local_pid(Debugger& debugger) {
  const int pid = debugger.pid();
  const std::vector<int> here = proc::threads(pid);
  const std::vector<int> there = debugger.threads();
  const auto is_here = [&](int id) { return std::count(here.begin(), here.end(), id) > 0; };
  if (!proc::is_alive(pid)) {
    throw Error(
        fmt::format("the debugger's process {} has exited, or is not on this machine.", pid),
        "If it still runs, run biopsy on its machine, and in its PID namespace.");
  }
  if (proc::tracer_of(pid) == 0 || there.empty() ||
      !std::all_of(there.begin(), there.end(), is_here)) {
    throw Error("the debugger's process is not on this machine.",
                "Run biopsy on the machine, and in the PID namespace, where the process is.");
  }
  return pid;
}

// One that the debugger started is killed with it anyway.
bool outlives_its_debugger(int pid) {
  return proc::status(pid).number("PPid") != proc::status(proc::tracer_of(pid)).number("Tgid");
}

}  // namespace

DebuggerTarget::DebuggerTarget(Debugger& debugger, std::string executable)
    : LocalProcess(local_pid(debugger), std::move(executable)), debugger_(debugger) {}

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

// LLDB hides the register that holds the number of a system call.
Thread DebuggerTarget::thread(int id) const {
  Registers registers =
      machine::general_registers(register_reader(id), proc::system_call_of(id), *this);
  if (registers.thread_pointer()) return {id, registers};
  // glibc tells the kernel where each thread keeps its robust mutexes.
  uint64_t list = 0;
  size_t bytes = 0;
  syscall(SYS_get_robust_list, id, &list, &bytes);
  machine::find_thread_pointer(registers, *this, Address(list));
  if (!registers.thread_pointer() && id == pid()) {
    throw Error("this debugger does not show where a thread's own data lie.",
                "Use LLDB 19 or later, gdb, or the same command in the shell with -p PID.");
  }
  return {id, registers};
}

std::vector<Thread> DebuggerTarget::threads() const {
  std::vector<int> ids = debugger_.threads();
  std::erase_if(ids, [&](int id) { return proc::is_kernel_worker(pid(), id); });
  std::stable_partition(ids.begin(), ids.end(), [&](int id) { return id == pid(); });
  std::vector<Thread> threads;
  threads.reserve(ids.size());
  for (const int id : ids) threads.push_back(thread(id));
  return threads;
}

Duration DebuggerTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  take_sample(threads());
  return {};
}

void DebuggerTarget::guard_debugging() {
  if (!guarded_ && outlives_its_debugger(pid())) guarded_.emplace(debugger_, pid(), executable());
}

SampledRun::End DebuggerTarget::run_briefly(Duration at_most, const Ticker& ticker) {
  guard_debugging();
  if (guarded_) guarded_->prepare_run();
  std::optional<InterruptedCalls> calls;
  const SampledRun::End end = debugger_.run_for(at_most, ticker.is_done(), [&] {
    try {
      if (!calls) calls.emplace(pid(), proc::threads(pid()));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the stop matters more
    }
  });
  if (calls && !has_ended()) mend_calls(*calls);
  return end;
}

void DebuggerTarget::mend_calls(InterruptedCalls& calls) {
  calls.note_stop();
  for (const int id : debugger_.threads()) {
    if (!machine::result_replaces_argument() &&
        !InterruptedCalls::may_fail(proc::system_call_of(id)))
      continue;
    const Thread stopped = thread(id);
    const auto mended =
        calls.mend(stopped, *this, std::bind_front(&Debugger::write_memory, &debugger_));
    if (mended) debugger_.set_registers(stopped, *mended);
  }
}

int64_t DebuggerTarget::call(int id, Address stub, Address function,
                             const std::vector<uint64_t>& arguments) {
  if (find_idle_signal(pid(), proc::status(id).bits("SigBlk")) == SIGSTOP) guard_debugging();
  const LiftedBreakpoints lifted(debugger_, pid(), Whose::kAnyones);
  return debugger_.call(*this, thread(id), stub, function, arguments);
}

// Only its tracer can read a thread's filters, so a debugger's server is made to read them for us.
int DebuggerTarget::checked_caller(const std::vector<Thread>& stopped,
                                   const guardian::Subject& subject, Intrusion intrusion) const {
  if (debugger_.is_the_tracer()) return biopsy::checked_caller(stopped, subject, intrusion).id;
  const Thread& caller = choose_stub_caller(stopped, subject.stub, intrusion);
  check_confinement(pid(), caller, subject.stub, intrusion, subject.safeguards,
                    std::bind_front(read_filters_through_tracer, executable()));
  return caller.id;
}

// The debugger holds the process anyway, so there is no pause to limit.
int DebuggerTarget::check(Intrusion intrusion, const std::vector<Thread>& stopped,
                          const guardian::Subject& subject) const {
  Safeguards any_pause = safeguards();
  any_pause.max_pause = Duration::max();
  if (intrusion == Intrusion::kCopy) check_cost_of_copy(any_pause);
  return checked_caller(stopped, subject, intrusion);
}

Clearance DebuggerTarget::check_intrusion(Intrusion intrusion) {
  if (intrusion == Intrusion::kHooks || intrusion == Intrusion::kPipe) open_private_folder();
  check(intrusion, threads(), subject_with_stub());
  return {};
}

std::unique_ptr<AllocationHooks> DebuggerTarget::hook_allocations(const AllocationHooks::Plan& plan,
                                                                  Unwinder& unwinder,
                                                                  Monitor& monitor) {
  return agent::hook_allocations({*this, subject_with_stub(), executable(), this}, plan, unwinder,
                                 monitor);
}

std::shared_ptr<TraceRelay> DebuggerTarget::open_trace_relay() {
  return tracing::open_control({*this, {pid(), safeguards()}, executable(), this});
}

std::unique_ptr<Injector> DebuggerTarget::open_injector(Monitor& monitor) {
  const guardian::Subject subject = subject_with_stub();
  check(Intrusion::kInPlace, threads(), subject);
  auto injector = std::make_unique<DebuggerInjector>(
      *this, executable(), wait_for_turn(pid(), monitor), subject, monitor);
  remove_stale_breakpoint(DebuggerMemory(debugger_, pid()), *injector);
  guard_debugging();  // before there is a job that may load a library
  return injector;
}

std::unique_ptr<Copy> DebuggerTarget::make_copy(Monitor& monitor) {
  const auto read_code = [this](Address address) {
    return original_code(address, DebuggerMemory(debugger_, pid()));
  };
  auto copy = std::make_unique<GuardedCopy>(executable(), wait_for_turn(pid(), monitor), read_code,
                                            monitor);

  const std::vector<Thread> stopped = threads();
  const guardian::Subject subject = subject_with_stub();
  const int caller = check(Intrusion::kCopy, stopped, subject);
  std::vector<guardian::ThreadState> states;
  states.reserve(stopped.size());
  for (const Thread& thread : stopped) {
    states.push_back({thread, machine::vector_registers(register_reader(thread.id))});
  }
  const int64_t result = call(caller, subject.stub, {}, {tracer_for_copy_of(pid())});
  copy->begin(guardian::AdoptCopy{subject, result, states});
  return copy;
}

}  // namespace biopsy
