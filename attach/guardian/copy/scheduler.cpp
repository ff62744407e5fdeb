#include "attach/guardian/copy/scheduler.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace biopsy::guardian {
namespace {

using namespace std::chrono_literals;
using Event = Tracee::Event;

constexpr Address kReturnAddress = Copy::kTrap + 16;  // like it, never mapped
constexpr Duration kTimeSlice = 20ms;
constexpr Duration kLongestWaitForALock = 10s;
constexpr uint64_t kLargestOutputPiece = 1 << 20;

bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGTRAP || signal == SIGSYS;
}

struct Buffer {
  Address start;
  uint64_t bytes = 0;
};

// musl writes with writev, and comes back with whatever a call has left.
Buffer first_buffer_of(const machine::SystemCall& call, const Memory& memory) {
  const Address place(call.arguments[1]);
  if (call.number == SYS_write) return {place, call.arguments[2]};
  Buffer buffer;
  const uint64_t count = std::min<uint64_t>(call.arguments[2], UIO_MAXIOV);
  for (uint64_t index = 0; index < count && buffer.bytes == 0; ++index) {
    buffer = memory.read<Buffer>(place + index * sizeof(Buffer));
  }
  return buffer;
}

}  // namespace

Scheduler::Scheduler(CopyProcess& copy, const std::vector<ThreadState>& threads, Host& host)
    : copy_(copy), tracee_(copy.tracee()), host_(host) {
  const std::string example = tracee_.vector_registers();
  for (const ThreadState& each : threads) {
    contexts_.push_back({each.thread.id,
                         machine::as_resumed(each.thread.registers, machine::ResumedIn::kCopy),
                         machine::fit_vector_registers(each.vector_registers, example)});
  }
}

Scheduler::Context& Scheduler::context_of(int thread) {
  const auto found = std::find_if(contexts_.begin(), contexts_.end(),
                                  [&](const Context& each) { return each.id == thread; });
  if (found == contexts_.end()) throw std::logic_error("the copy has no such thread");
  return *found;
}

uint64_t Scheduler::call(int thread, Address function, const std::vector<uint64_t>& arguments) {
  using State = Context::State;
  Context& context = context_of(thread);
  Context interrupted = context;
  // It will look at its futex again, so it misses no wake that comes during the call.
  if (interrupted.state == State::kWaitsOnFutex) {
    machine::repeat_system_call(interrupted.registers);
    interrupted.state = State::kRunnable;
  }
  const auto call = machine::prepare_call(context.registers, function, arguments, kReturnAddress);
  tracee_.write(call.registers.stack_pointer(), call.stack);
  context.registers = call.registers;
  context.state = State::kRunnable;
  context.caller = Caller::kBiopsy;

  for (auto last_ran = Clock::now(); context.state != State::kReturned;) {
    if (context.state == State::kRunnable) {
      run_slice(context);
      last_ran = Clock::now();
    } else if (context.state == State::kYielded) {
      run_others_once();
      context.state = State::kRunnable;
    } else if (!run_others_once() || Clock::now() - last_ran > kLongestWaitForALock) {
      throw CopyFailed("the copy waits for a lock that none of its threads releases.");
    }
  }
  const uint64_t result = context.registers.result();
  context = std::move(interrupted);
  return result;
}

// Stops as soon as our own call can go on, so that the program advances no more than it must.
bool Scheduler::run_others_once() {
  bool any_ran = false;
  for (Context& context : contexts_) {
    if (!context.can_run()) continue;
    if (context.caller == Caller::kBiopsy) return true;
    run_slice(context);
    any_ran = true;
  }
  return any_ran || release_lock_of_ended_thread();
}

// A thread of musl's ends with the lock on the list of threads held, and the kernel clears that
// word. Only the kernel knows its address. But it is the one word of private memory that is waited
// for as if it were shared.
bool Scheduler::release_lock_of_ended_thread() {
  if (locks_left_held_ == 0) return false;
  const auto waiter = std::ranges::find_if(contexts_, [&](const Context& each) {
    return each.state == Context::State::kWaitsOnFutex &&
           static_cast<int>(each.registers.call_argument(1)) == FUTEX_WAIT &&
           !copy_.overlaps_shared_memory(each.futex, sizeof(uint32_t));
  });
  if (waiter == contexts_.end()) return false;
  --locks_left_held_;
  tracee_.write(waiter->futex, std::string(sizeof(uint32_t), '\0'));
  wake(waiter->futex);
  return true;
}

// All of its waiters: a futex may always wake without cause.
void Scheduler::wake(Address futex) {
  for (Context& waiter : contexts_) {
    if (waiter.state != Context::State::kWaitsOnFutex || waiter.futex != futex) continue;
    machine::finish_system_call(waiter.registers, 0);
    waiter.state = Context::State::kRunnable;
  }
}

Copy::Progress Scheduler::run() {
  using Outcome = Copy::Progress::State;
  trap_is_armed_ = true;
  const auto deadline = Clock::now() + kTimeSlice;
  // With hundreds of threads, one turn for each outlasts the deadline though all of them only wait.
  while (std::ranges::any_of(contexts_, &Context::can_run) || release_lock_of_ended_thread()) {
    if (Clock::now() > deadline) return {Outcome::kStillRunning, 0};
    for (Context& context : contexts_) {
      if (!context.can_run()) continue;
      run_slice(context);
      if (context.state != Context::State::kTrapped) continue;
      trap_is_armed_ = false;
      return {Outcome::kTrapped, context.id};
    }
  }
  return {Outcome::kAllBlocked, 0};
}

void Scheduler::interrupt(int thread) {
  Context& context = context_of(thread);
  if (context.state != Context::State::kBlocked) return;
  // A loop that drains a wake-up pipe tries again after EINTR, and would never end.
  const bool reads = machine::system_call_of(context.registers)->number == SYS_read;
  machine::finish_system_call(context.registers, reads ? -EAGAIN : -EINTR);
  context.state = Context::State::kRunnable;
}

// A real descriptor, so that the C library accepts it, but nothing is ever written to it.
int Scheduler::open_output() {
  const int64_t ends = copy_.perform(
      {SYS_mmap, {0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}, 0}});
  if (ends < 0 || copy_.perform({SYS_pipe2, {static_cast<uint64_t>(ends), 0}}) != 0) {
    throw Error("the copy cannot make a pipe.");
  }
  // Descriptor 1, which the pipe gets, is also where the program's own output would go.
  const auto writer = tracee_.read<uint32_t>(Address(ends) + sizeof(int));
  const int64_t moved = copy_.perform({SYS_fcntl, {writer, F_DUPFD, 3}});
  if (moved < 0) throw Error("the copy cannot make a pipe.");
  output_descriptor_ = moved;
  return static_cast<int>(moved);
}

// Runs a thread until it waits, is trapped or has used its time.
void Scheduler::run_slice(Context& context) {
  host_.check();
  copy_.leave_system_call_stop();
  tracee_.set_registers(context.registers);
  tracee_.set_vector_registers(context.vector_registers);
  const auto deadline = Clock::now() + kTimeSlice;
  for (bool carry_on = true; carry_on;) {
    tracee_.resume(Tracee::Until::kSystemCall);
    std::optional<Event> event = tracee_.wait_event(deadline);
    while (!event) {
      host_.check();
      tracee_.interrupt();
      event = tracee_.wait_event(Clock::now() + kTimeSlice);
    }
    if (event->kind == Event::Kind::kExited) copy_.report_death(event->signal);
    context.registers = tracee_.registers();
    if (event->kind == Event::Kind::kSystemCall) carry_on = on_system_call(context);
    if (event->kind == Event::Kind::kSignal) carry_on = on_signal(context, event->signal);
    carry_on = carry_on && Clock::now() < deadline;
    if (carry_on) tracee_.set_registers(context.registers);
  }
  context.vector_registers = tracee_.vector_registers();
}

// True if the thread should keep the processor.
bool Scheduler::on_system_call(Context& context) {
  using enum Ruling::Kind;
  const auto call = machine::system_call_of(context.registers).value_or(machine::SystemCall());
  const Ruling ruling = decide(context, call);
  if (ruling.kind != kAllow) {
    // The kernel has to run something, and the target's seccomp filter has to accept it.
    Registers harmless = context.registers;
    harmless.system_call = SYS_getpid;
    tracee_.set_registers(harmless);
  }
  tracee_.resume(Tracee::Until::kSystemCall);
  copy_.await_system_call_stop();
  copy_.leave_system_call_stop();
  if (const auto hidden = machine::register_hidden_in_system_calls()) {
    context.registers[*hidden] = tracee_.registers()[*hidden];
  }

  if (ruling.kind == kAllow) {
    context.registers = machine::as_resumed(tracee_.registers(), machine::ResumedIn::kCopy);
  } else if (ruling.kind == kBlock) {
    context.state = Context::State::kBlocked;
  } else if (ruling.kind == kEnd) {
    context.state = Context::State::kEnded;
    ++locks_left_held_;
  } else if (ruling.kind == kWait) {
    context.state = Context::State::kWaitsOnFutex;
    context.futex = Address(call.arguments[0]);
  } else {
    machine::finish_system_call(context.registers, ruling.result);
  }
  if (ruling.kind == kYield && context.caller == Caller::kBiopsy) {
    context.state = Context::State::kYielded;
  }
  return ruling.kind == kAllow || ruling.kind == kAnswer ||
         (ruling.kind == kWake && context.caller == Caller::kBiopsy);
}

Ruling Scheduler::decide(const Context& context, const machine::SystemCall& call) {
  const Address futex(call.arguments[0]);
  if ((call.number == SYS_write || call.number == SYS_writev) &&
      context.caller == Caller::kBiopsy && call.arguments[0] == output_descriptor_) {
    const Buffer first = first_buffer_of(call, tracee_);
    const uint64_t bytes = std::min(first.bytes, kLargestOutputPiece);
    output_.resize(bytes);
    tracee_.read_exactly(first.start, std::as_writable_bytes(std::span(output_)));
    host_.output(output_);
    return {Ruling::Kind::kAnswer, static_cast<int64_t>(bytes)};
  }
  // The stack stays, since we may yet make calls on it.
  if (unmaps_own_stack(context.registers)) return {Ruling::Kind::kAnswer, 0};
  const Ruling ruling = rule_on(call, context.caller, copy_);
  if (ruling.kind == Ruling::Kind::kWait &&
      tracee_.try_read<uint32_t>(futex) != static_cast<uint32_t>(call.arguments[2])) {
    return {Ruling::Kind::kAnswer, -EAGAIN};
  }
  if (ruling.kind == Ruling::Kind::kWake) wake(futex);
  return ruling;
}

// True if the thread should keep the processor. No signal is ever delivered.
bool Scheduler::on_signal(Context& context, int signal) {
  const Address at = context.registers.program_counter();
  if (!is_fault(signal)) return true;
  if (at == kReturnAddress && context.caller == Caller::kBiopsy) {
    context.state = Context::State::kReturned;
    return false;
  }
  if (at == Copy::kTrap && trap_is_armed_ && context.caller == Caller::kProgram) {
    context.state = Context::State::kTrapped;
    return false;
  }
  if (at == Copy::kTrap) {
    machine::return_at_once(context.registers, tracee_);
    return true;
  }
  if (signal == SIGTRAP) {
    const Address breakpoint = machine::breakpoint_before(context.registers);
    const std::string original = host_.original_code(breakpoint);
    if (original != tracee_.read_bytes(breakpoint, original.size())) {
      tracee_.write(breakpoint, original);
      machine::set_program_counter(context.registers, breakpoint);
      return true;
    }
  }
  if (signal == SIGILL && machine::waive_landing_pad(context.registers)) return true;
  if (signal == SIGSEGV && copy_.unshare_page(tracee_.fault_address())) return true;
  throw CopyFailed(fmt::format("the copy crashed at {} ({}).", to_string(at), strsignal(signal)));
}

}  // namespace biopsy::guardian
