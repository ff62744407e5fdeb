#include "attach/guardian/server.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "attach/agent/plant.h"
#include "attach/agent/shared_file.h"
#include "attach/copy_cost.h"
#include "attach/detached.h"
#include "attach/guardian/journal.h"
#include "attach/guardian/scheduler.h"
#include "attach/guardian/spool.h"
#include "attach/guardian/stopped_process.h"
#include "attach/guardian/stub_call.h"
#include "attach/headroom.h"
#include "attach/held_process.h"
#include "attach/proc.h"
#include "attach/refusal.h"
#include "attach/tracing/pipe.h"

namespace biopsy::guardian {
namespace {

constexpr auto kHealthCheckInterval = std::chrono::milliseconds(10);

class Server : public Scheduler::Host {
 public:
  // Ends at the first failure. Exiting also frees any thread that never got as far as stopping.
  void run() {
    for (;;) {
      // A command that was suspended or hangs must not keep the target waiting.
      if (stopped_ && !channel_.is_ready(stopped_->deadline() - Clock::now())) resume();
      if (spool_) spool_->fill_until_ready(channel_);
      Message answer = answer_to(channel_.receive());
      channel_.send(answer);
      if (answer.kind() != Kind::kDone) return;
    }
  }

  void check() override {
    if (channel_.is_ready({})) throw HungUp();
    if (Clock::now() < next_health_check_) return;
    next_health_check_ = Clock::now() + kHealthCheckInterval;
    if (!proc::is_alive(subject_.pid)) throw process_exited(subject_.pid);
    // The copy is the OOM killer's first choice, but some cgroups are killed as a whole.
    if (const auto free = headroom_ ? headroom_->read() : Headroom::Reading{UINT64_MAX};
        free.bytes < kLeastFreeBytes) {
      throw Unsafe("the copy was given up, since memory was running out " + free.where + ".",
                   "Free some memory or raise the limit.");
    }
  }

  void output(std::string_view bytes) override { channel_.send(Message(Kind::kOutput, bytes)); }

  char original_byte(Address address) override {
    channel_.send(Message(Kind::kBreakpoint, address));
    return channel_.receive().take<char>();
  }

 private:
  Message answer_to(Message request) {
    const auto failure = [](Kind kind, const Error& error) {
      return Message(kind, std::string(error.what()), error.next_step());
    };
    try {
      try {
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
        stop(request);
        checked_caller(stopped_->threads(), subject_, request.take<Intrusion>());
        return resume();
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
      case Kind::kCallInPlace:
        return call_in_place(request);
      case Kind::kWriteInPlace: {
        stop(request);
        const auto address = request.take<Address>();
        stopped_->tracees().front().write(address, request.take_view());
        return resume();
      }
      case Kind::kStartSpool: {
        take_subject(request);
        const auto data = request.take<int>();
        spool_.emplace(subject_.pid, data, request.take<int>());
        return Message(Kind::kDone);
      }
      case Kind::kReplaySpool:
        spool_->replay([&](std::string_view bytes) { output(bytes); });
        return Message(Kind::kDone);
      case Kind::kPlantAgent:
        return plant_agent(request);
      case Kind::kOpenPipe: {
        stop(request);
        const tracing::Pipe pipe = tracing::open_pipe(held(Intrusion::kPipe));
        return Message(Kind::kDone, resume().take<Duration>(), pipe);
      }
      case Kind::kClosePipe:
        if (stopped_) tracing::close_pipe(held(Intrusion::kPipe), request.take<tracing::Pipe>());
        return resume();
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

  void stop(Message& request) {
    take_subject(request);
    stopped_.emplace(subject_.pid, subject_.longest_stop());
    channel_.set_deadline(stopped_->deadline());
  }

  HeldProcess held(Intrusion intrusion) const { return held_by_us(*stopped_, subject_, intrusion); }

  Message call_in_place(Message& request) {
    stop(request);
    const Thread caller = checked_caller(stopped_->threads(), subject_, Intrusion::kInPlace);
    const auto function = request.take<Address>();
    const int64_t result =
        call_stub(caller, subject_.stub, function, request.take<std::vector<uint64_t>>());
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
    copy_.emplace(subject_.pid, decode_stub_result(subject_.pid, stub_result));
    if (subject_.safeguards.check_memory) headroom_.emplace(subject_.pid);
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

  // Destroyed from the bottom up: the target is let go first, and the command hears last.
  Channel channel_{Descriptor(kChannelDescriptor)};
  Subject subject_;
  std::optional<Headroom> headroom_;
  Clock::time_point next_health_check_;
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
