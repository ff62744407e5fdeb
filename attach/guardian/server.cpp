#include "attach/guardian/server.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "attach/allocation_hooks/plant.h"
#include "attach/allocation_hooks/shared_file.h"
#include "attach/budgets/copy_cost.h"
#include "attach/budgets/own_budget.h"
#include "attach/guardian/detached.h"
#include "attach/confinement/filters_through_tracer.h"
#include "attach/undo/journal.h"
#include "attach/guardian/leftovers.h"
#include "attach/guardian/copy/scheduler.h"
#include "attach/guardian/spool.h"
#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/guardian/ptrace/stub_call.h"
#include "attach/targets/held_process.h"
#include "attach/targets/refusal.h"
#include "attach/trace_relay/pipe.h"

namespace biopsy::guardian {
namespace {

using Extent = StoppedProcess::Extent;

class Server : public Scheduler::Host {
 public:
  Server() = default;
  Server(const Server&) = delete;

  // The target is let go first, and the command hears last.
  ~Server() override {
    stopped_.reset();
    drop_copy();
    spool_.reset();
    leftovers_.clear_up(journal_ ? &*journal_ : nullptr);
  }

  // Ends at the first failure. Exiting also frees any thread that never got as far as stopping.
  void run() {
    for (;;) {
      // A command that was suspended or hangs must not keep the target waiting.
      if (stopped_ && !channel_.is_ready(stopped_->deadline() - Clock::now())) resume();
      if (spool_) spool_->fill_until_ready(channel_);
      watch_copy_until_asked();
      Message request = channel_.receive();
      if (request.kind() == Kind::kDismiss) return leftovers_.forget();
      Message answer = answer_to(std::move(request));
      if (answer.kind() != Kind::kDone) drop_copy();
      channel_.send(answer);
      if (answer.kind() != Kind::kDone) return;
    }
  }

  void check() override {
    if (channel_.is_ready({})) throw HungUp();
    watch_->look();
  }

  // The command may be slow to read, or suspended, while the target and its copy grow apart.
  void output(std::string_view bytes) override {
    channel_.send(Message(Kind::kOutput, bytes), [&] { look_at_copy(); });
    if (copy_failure_) std::rethrow_exception(copy_failure_);
  }

  char original_byte(Address address) override {
    channel_.send(Message(Kind::kBreakpoint, address));
    return channel_.receive().take<char>();
  }

 private:
  void drop_copy() {
    watch_.reset();
    scheduler_.reset();
    copy_.reset();
  }

  // Where no failure can be told at once, the copy goes and the reason is kept.
  void look_at_copy() {
    try {
      if (watch_) watch_->look();
    } catch (const Error&) {
      copy_->end();
      watch_.reset();
      copy_failure_ = std::current_exception();
    }
  }

  void watch_copy_until_asked() {
    while (watch_ && !channel_.is_ready(watch_->next_look() - Clock::now())) look_at_copy();
  }

  Message answer_to(Message request) {
    const auto failure = [](Kind kind, const Error& error) {
      return Message(kind, std::string(error.what()), error.next_step());
    };
    try {
      try {
        if (copy_failure_) std::rethrow_exception(copy_failure_);
        return handle(request);
      } catch (const TraceeGone&) {
        if (copy_) copy_->report_death(SIGKILL);
        throw process_exited(subject_.pid);
      }
    } catch (const CopyFailed& error) {
      return failure(Kind::kCopyFailed, error);
    } catch (const Unsafe& error) {
      return failure(Kind::kUnsafe, error);
    } catch (const Error& error) {
      return failure(Kind::kFailed, error);
    }
  }

  Message handle(Message& request) {
    switch (request.kind()) {
      case Kind::kStop:
        stop(request);
        return Message(Kind::kDone, stopped_->threads());
      case Kind::kResume:
        return resume();
      case Kind::kCheck:
        return check_intrusion(request);
      case Kind::kMakeCopy:
        return make_copy(request);
      case Kind::kAdoptCopy: {
        take_subject(request);
        const auto result = request.take<int64_t>();
        return adopt(result, request.take<std::vector<ThreadState>>(), {});
      }
      case Kind::kAllocate:
        return allocate(request);
      case Kind::kWrite: {
        const auto address = request.take<Address>();
        copy_->tracee().write(address, request.take_view());
        return Message(Kind::kDone);
      }
      case Kind::kCall: {
        const auto thread = request.take<int>();
        const auto function = request.take<Address>();
        return Message(Kind::kDone,
                       scheduler_->call(thread, function, request.take<std::vector<uint64_t>>()));
      }
      case Kind::kRun:
        return Message(Kind::kDone, scheduler_->run());
      case Kind::kInterrupt:
        scheduler_->interrupt(request.take<int>());
        return Message(Kind::kDone);
      case Kind::kOpenOutput:
        return Message(Kind::kDone, scheduler_->open_output());
      case Kind::kExplainDeath:
        throw TraceeGone();
      case Kind::kLookAtMainThread: {
        stop(request, Extent::kMainThread);
        const Registers registers = stopped_->tracees().front().registers();
        return Message(Kind::kDone, resume().take<Duration>(), registers);
      }
      case Kind::kCallInPlace:
        return call_in_place(request);
      case Kind::kWriteInPlace: {
        stop(request, Extent::kMainThread);
        const auto address = request.take<Address>();
        stopped_->tracees().front().write(address, request.take_view());
        return resume();
      }
      case Kind::kStartSpool:
        take_subject(request);
        within_budget_.emplace(budget_.emplace(subject_.safeguards));
        spool_.emplace(subject_.pid, request.take<int>());
        return Message(Kind::kDone);
      case Kind::kReplaySpool:
        spool_->replay([&](std::string_view bytes) { output(bytes); });
        return Message(Kind::kDone);
      case Kind::kPlantAgent:
        return plant_agent(request);
      case Kind::kRemoveAgent: {
        stop(request);
        const bool is_gone = agent::unplant(held(Intrusion::kHooks), stopped_->threads(),
                                            request.take<agent::Site>());
        return Message(Kind::kDone, resume().take<Duration>(), is_gone);
      }
      case Kind::kOpenPipe: {
        stop(request);
        const tracing::Pipe pipe =
            tracing::open_pipe(held(Intrusion::kPipe),
                               [&](const auto& made) { leftovers_.watch_pipe(subject_, made); });
        return Message(Kind::kDone, resume().take<Duration>(), pipe);
      }
      case Kind::kClosePipe:
        if (stopped_) tracing::close_pipe(held(Intrusion::kPipe), request.take<tracing::Pipe>());
        return resume();
      case Kind::kReadFilters: {
        stop(request, Extent::kMainThread);
        const auto filters = read_filters_in(held(Intrusion::kInPlace), request.take<int>());
        resume();
        return Message(Kind::kDone, filters);
      }
      case Kind::kWatchDebugger:
        take_subject(request);
        leftovers_.watch_debugger(subject_, request.take<std::vector<Change>>());
        return Message(Kind::kDone);
      case Kind::kWatchAgent:
        take_subject(request);
        leftovers_.watch_agent(subject_, request.take<std::string>());
        return Message(Kind::kDone);
      case Kind::kWatchPipe:
        take_subject(request);
        leftovers_.watch_pipe(subject_, request.take<tracing::NewPipe>());
        return Message(Kind::kDone);
      default:
        return keep_journal(request);
    }
  }

  Message keep_journal(Message& request) {
    switch (request.kind()) {
      case Kind::kOpenJournal:
        take_subject(request);
        journal_.emplace(subject_.pid, request.take<ChangeKind>());
        return Message(Kind::kDone);
      case Kind::kApply:
        return Message(Kind::kDone, journal_->apply(request.take<std::vector<Change>>(),
                                                    subject_.longest_stop()));
      case Kind::kUndo:
        return Message(Kind::kDone, journal_->undo(subject_.longest_stop()));
      case Kind::kRecord:
        journal_->record(request.take<std::vector<Change>>());
        return Message(Kind::kDone);
      case Kind::kListChanges:
        return Message(Kind::kDone, journal_->changes());
      case Kind::kForget:
        journal_->forget();
        return Message(Kind::kDone);
      default:
        throw HungUp();
    }
  }

  Message plant_agent(Message& request) {
    stop(request);
    const std::string_view code = request.take_view();
    auto site = request.take<agent::Site>();
    Descriptor file = agent::plant(held(Intrusion::kHooks), code, site);
    Message answer(Kind::kDone, resume().take<Duration>(), site);
    if (file) agent_file_.emplace(Descriptor(dup(file.number())));
    answer.enclose(std::move(file));
    return answer;
  }

  void take_subject(Message& request) { subject_ = request.take<Subject>(); }

  void stop(Message& request, Extent extent = Extent::kAllThreads) {
    take_subject(request);
    stop(extent);
  }

  void stop(Extent extent) {
    stopped_.emplace(subject_.pid, subject_.longest_stop(), extent);
    channel_.set_deadline(stopped_->deadline());
  }

  Message check_intrusion(Message& request) {
    take_subject(request);
    const auto intrusion = request.take<Intrusion>();
    stop(intrusion == Intrusion::kInPlace ? Extent::kMainThread : Extent::kAllThreads);
    checked_caller(stopped_->threads(), subject_, intrusion);
    return resume();
  }

  HeldProcess held(Intrusion intrusion) const { return held_by_us(*stopped_, subject_, intrusion); }

  Message call_in_place(Message& request) {
    stop(request, Extent::kMainThread);
    const Thread caller = checked_caller(stopped_->threads(), subject_, Intrusion::kInPlace);
    const auto wanted = request.take<Address>();
    const auto function = request.take<Address>();
    std::optional<uint64_t> result;
    if (!wanted || caller.registers.stack_pointer() == wanted) {
      result = call_stub(caller, subject_.stub, function, request.take<std::vector<uint64_t>>());
    }
    return Message(Kind::kDone, resume().take<Duration>(), result);
  }

  Message resume() {
    const bool held = stopped_.has_value();
    const Duration pause = held ? stopped_->release() : Duration();
    stopped_.reset();
    channel_.set_deadline(std::nullopt);
    return Message(Kind::kDone, pause, held);
  }

  Message make_copy(Message& request) {
    stop(request);
    const std::vector<Thread> threads = stopped_->threads();
    std::vector<ThreadState> states;
    for (size_t i = 0; i < threads.size(); ++i) {
      states.push_back({threads[i], stopped_->tracees()[i].vector_registers()});
    }
    const Thread caller = checked_caller(threads, subject_, Intrusion::kCopy);
    const int64_t result = call_stub(caller, subject_.stub, {}, {request.take<uint64_t>()});
    return adopt(result, states, resume().take<Duration>());
  }

  Message adopt(int64_t stub_result, const std::vector<ThreadState>& states, Duration pause) {
    copy_.emplace(subject_.pid, subject_.safeguards, decode_stub_result(subject_.pid, stub_result));
    watch_.emplace(subject_.pid, subject_.safeguards);
    scheduler_.emplace(*copy_, states, *this);
    std::vector<Thread> threads;
    threads.reserve(states.size());
    for (const ThreadState& state : states) threads.push_back(state.thread);
    return Message(Kind::kDone, pause, copy_->tracee().id(), threads);
  }

  Message allocate(Message& request) {
    const auto bytes = request.take<uint64_t>();
    const auto protection = request.take<uint64_t>();
    const int64_t address = copy_->perform(
        {SYS_mmap, {0, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}, 0}});
    if (address < 0) {
      throw Error("the copy cannot map memory: " + describe_errno(static_cast<int>(-address)) +
                  ".");
    }
    return Message(Kind::kDone, Address(address));
  }

  Channel channel_{Descriptor(kChannelDescriptor)};
  Subject subject_;
  std::optional<OwnBudget> budget_;
  std::optional<Budget::Scope> within_budget_;
  Leftovers leftovers_;
  std::optional<CopyWatch> watch_;
  std::exception_ptr copy_failure_;
  std::optional<Journal> journal_;
  std::optional<agent::SharedFile> agent_file_;
  std::optional<Spool> spool_;
  std::optional<CopyProcess> copy_;
  std::optional<Scheduler> scheduler_;
  std::optional<StoppedProcess> stopped_;
};

}  // namespace

int serve() {
  become_detached(kProcessName);  // so the end of the command is the one way to end
  try {
    Server().run();
  } catch (const HungUp&) {
    return 0;
  } catch (const std::exception&) {  // caught so that destructors run
    return 1;
  }
  return 0;
}

}  // namespace biopsy::guardian
