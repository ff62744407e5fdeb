#include "attach/guardian/server.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <unordered_set>

#include "attach/allocation_hooks/plant.h"
#include "attach/allocation_hooks/shared_file.h"
#include "attach/budgets/copy_cost.h"
#include "attach/budgets/own_budget.h"
#include "attach/confinement/filters_through_tracer.h"
#include "attach/guardian/copy/scheduler.h"
#include "attach/guardian/detached.h"
#include "attach/guardian/leftovers.h"
#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/guardian/ptrace/stub_call.h"
#include "attach/guardian/requests.h"
#include "attach/guardian/spool.h"
#include "attach/targets/held_process.h"
#include "attach/targets/refusal.h"
#include "attach/trace_relay/pipe.h"
#include "attach/undo/journal.h"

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
      Message request = channel_.receive(watching_copy());
      if (request.kind() == Kind::kDismiss) return leftovers_.forget();
      Message answer = answer_to(std::move(request));
      if (answer.kind() != Kind::kDone) drop_copy();
      channel_.send(answer, watching_copy());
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

  std::string original_code(Address address) override {
    channel_.send(Message(Kind::kBreakpoint, address));
    watch_copy_until_asked();
    auto code = channel_.receive(watching_copy()).take<std::string>();
    if (copy_failure_) std::rethrow_exception(copy_failure_);
    return code;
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

  // The command may be suspended half-way through a message.
  std::function<void()> watching_copy() {
    if (!watch_ || stopped_) return nullptr;
    return [this] { look_at_copy(); };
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
        return handle(request, std::make_index_sequence<std::variant_size_v<Request>>());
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

  template <size_t... kIndex>
  Message handle(Message& message, std::index_sequence<kIndex...> /*all*/) {
    static constexpr std::array kHandlers{
        &Server::handle_as<std::variant_alternative_t<kIndex, Request>>...};
    return (this->*kHandlers.at(message.take<size_t>()))(message);
  }

  template <typename Asked>
  Message handle_as(Message& message) {
    const auto request = message.take<Asked>();
    if constexpr (requires { request.subject; }) subject_ = request.subject;
    if constexpr (std::is_same_v<typename Asked::Answer, Done>) {
      on(request);
      return Message(Kind::kDone, Done());
    } else {
      const typename Asked::Answer answer = on(request);
      return Message(Kind::kDone, answer);
    }
  }

  std::vector<Thread> on(const Stop& /*request*/) {
    stop(Extent::kAllThreads);
    return stopped_->threads();
  }

  Resumed on(const Resume& /*request*/) { return resume(); }

  Resumed on(const Check& request) {
    stop(request.intrusion == Intrusion::kInPlace ? Extent::kMainThread : Extent::kAllThreads);
    checked_caller(stopped_->threads(), subject_, request.intrusion);
    return resume();
  }

  std::vector<SeccompFilter> on(const ReadFilters& request) {
    stop(Extent::kMainThread);
    auto filters = read_filters_in(held(Intrusion::kInPlace), request.thread);
    resume();
    return filters;
  }

  CopyMade on(const MakeCopy& request) {
    stop(Extent::kAllThreads);
    const std::vector<Thread> threads = stopped_->threads();
    std::vector<ThreadState> states;
    states.reserve(threads.size());
    for (size_t i = 0; i < threads.size(); ++i) {
      states.push_back({threads[i], stopped_->tracees()[i].vector_registers_in_use()});
    }
    const Thread caller = checked_caller(threads, subject_, Intrusion::kCopy);
    const int64_t result = call_stub(caller, subject_.stub, {}, {request.tracer});
    const Duration pause = resume().pause;
    return adopt(result, std::move(states), pause);
  }

  CopyMade on(const AdoptCopy& request) { return adopt(request.stub_result, request.states, {}); }

  Address on(const Allocate& request) {
    const int64_t address = copy_->perform(
        {SYS_mmap,
         {0, request.bytes, request.protection, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}, 0}});
    if (address < 0) {
      throw Error("the copy cannot map memory: " + describe_errno(static_cast<int>(-address)) +
                  ".");
    }
    return Address(address);
  }

  void on(const Write& request) { copy_->tracee().write(request.address, request.bytes); }
  uint64_t on(const Call& call) {
    return scheduler_->call(call.thread, call.function, call.arguments);
  }
  Copy::Progress on(const Run& /*request*/) { return scheduler_->run(); }
  void on(const Interrupt& request) { scheduler_->interrupt(request.thread); }
  int on(const OpenOutput& /*request*/) { return scheduler_->open_output(); }
  static void on(const ExplainDeath& /*request*/) { throw TraceeGone(); }

  AfterStop<Registers> on(const LookAtMainThread& /*request*/) {
    stop(Extent::kMainThread);
    return resume_with(stopped_->tracees().front().registers());
  }

  CallInPlace::Answer on(const CallInPlace& call) {
    stop(Extent::kMainThread);
    const Thread caller = checked_caller(stopped_->threads(), subject_, Intrusion::kInPlace);
    std::optional<uint64_t> result;
    if (!call.stack_pointer || caller.registers.stack_pointer() == call.stack_pointer) {
      result = call_stub(caller, subject_.stub, call.function, call.arguments);
    }
    return resume_with(result);
  }

  Resumed on(const WriteInPlace& request) {
    stop(Extent::kMainThread);
    stopped_->tracees().front().write(request.address, request.bytes);
    return resume();
  }

  void on(const StartSpool& request) {
    within_budget_.emplace(budget_.emplace(subject_.safeguards));
    spool_.emplace(subject_.pid, request.descriptor);
  }

  void on(const ReplaySpool& /*request*/) {
    spool_->replay([&](std::string_view bytes) { output(bytes); });
  }

  Planted on(const PlantAgent& request) {
    stop(Extent::kAllThreads);
    agent::Site site = request.site;
    Descriptor file = agent::plant(held(Intrusion::kHooks), request.code, site);
    const Duration pause = resume().pause;
    if (file) agent_file_.emplace(Descriptor(dup(file.number())));
    return {pause, site, std::move(file)};
  }

  AfterStop<bool> on(const RemoveAgent& request) {
    stop(Extent::kAllThreads);
    return resume_with(agent::unplant(held(Intrusion::kHooks), stopped_->threads(), request.site));
  }

  AfterStop<tracing::Pipe> on(const OpenPipe& /*request*/) {
    stop(Extent::kAllThreads);
    const auto watch = [&](const auto& made) { leftovers_.watch_pipe(subject_, made); };
    return resume_with(tracing::open_pipe(held(Intrusion::kPipe), watch));
  }

  Resumed on(const ClosePipe& request) {
    if (stopped_) tracing::close_pipe(held(Intrusion::kPipe), request.pipe);
    return resume();
  }

  void on(const OpenJournal& request) { journal_.emplace(subject_.pid, request.kind); }
  Journal::Outcome on(const Apply& request) {
    return journal_->apply(request.changes, subject_.longest_stop());
  }
  Duration on(const Undo& /*request*/) { return journal_->undo(subject_.longest_stop()); }
  void on(const Record& request) { journal_->record(request.changes); }
  std::vector<Change> on(const ListChanges& /*request*/) { return journal_->changes(); }
  void on(const Forget& /*request*/) { journal_->forget(); }

  void on(const WatchDebugger& request) {
    leftovers_.watch_debugger(subject_, request.breakpoints);
  }
  void on(const WatchAgent& request) {
    leftovers_.watch_agent(subject_, std::string(request.code));
  }
  void on(const WatchPipe& request) { leftovers_.watch_pipe(subject_, request.pipe); }

  void stop(Extent extent) {
    stopped_.emplace(subject_.pid, subject_.longest_stop(), extent);
    channel_.set_deadline(stopped_->deadline());
  }

  HeldProcess held(Intrusion intrusion) const { return held_by_us(*stopped_, subject_, intrusion); }

  Resumed resume() {
    const bool held = stopped_.has_value();
    const Duration pause = held ? stopped_->release() : Duration();
    stopped_.reset();
    channel_.set_deadline(std::nullopt);
    return {pause, held};
  }

  template <typename T>
  AfterStop<T> resume_with(T value) {
    return {resume().pause, std::move(value)};
  }

  // The reaper of an earlier copy is left out. It has the stack and the thread pointer of the older
  // thread that made it, so a call on it would overwrite that one's frames.
  CopyMade adopt(int64_t stub_result, std::vector<ThreadState> states, Duration pause) {
    std::unordered_set<Address> seen;
    std::erase_if(states, [&](const ThreadState& state) {
      const Address own = state.thread.registers.thread_pointer();
      return own && !seen.insert(own).second;
    });
    copy_.emplace(subject_.pid, subject_.safeguards, decode_stub_result(subject_.pid, stub_result));
    watch_.emplace(subject_.pid, subject_.safeguards);
    scheduler_.emplace(*copy_, states, *this);
    CopyMade made{pause, copy_->tracee().id()};
    for (const ThreadState& state : states) {
      if (!unmaps_own_stack(state.thread.registers)) made.threads.push_back(state.thread);
    }
    return made;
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
