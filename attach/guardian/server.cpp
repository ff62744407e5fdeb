#include "attach/guardian/server.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "attach/guardian/scheduler.h"
#include "attach/guardian/stub_call.h"
#include "attach/proc.h"
#include "attach/refusal.h"

namespace biopsy::guardian {
namespace {

class Server : public Scheduler::Host {
 public:
  // Ends at the first failure. Exiting also frees any thread that never got as far as stopping.
  void run() {
    for (;;) {
      // A command that was suspended or hangs must not keep the target waiting.
      if (stopped_ && !channel_.is_ready(stopped_->deadline() - Clock::now())) stopped_.reset();
      Message answer = answer_to(channel_.receive());
      channel_.send(answer);
      if (answer.kind() != Kind::kDone) return;
    }
  }

  void check() override {
    if (channel_.is_ready({})) throw HungUp();
    if (!proc::is_alive(pid_)) throw process_exited(pid_);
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
        throw process_exited(pid_);
      }
    } catch (const CopyFailed& error) {
      return failure(Kind::kCopyFailed, error);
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
      case Kind::kMakeCopy:
        return make_copy(request);
      case Kind::kAdoptCopy: {
        pid_ = request.take<int>();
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
      default:
        throw HungUp();
    }
  }

  void stop(Message& request) {
    pid_ = request.take<int>();
    stopped_.emplace(pid_, request.take<Duration>());
  }

  Message resume() {
    const bool held = stopped_.has_value();
    const Duration pause = held ? stopped_->release() : Duration();
    stopped_.reset();
    return Message(Kind::kDone, pause, held);
  }

  Message make_copy(Message& request) {
    stop(request);
    const std::vector<Thread> threads = stopped_->threads();
    std::vector<ThreadState> states;
    for (size_t i = 0; i < threads.size(); ++i) {
      states.push_back({threads[i], stopped_->tracees()[i].vector_registers()});
    }
    const auto stub = request.take<Address>();
    const int64_t result = call_stub(*stopped_, threads, stub, request.take<int>());
    return adopt(result, states, resume().take<Duration>());
  }

  Message adopt(int64_t stub_result, const std::vector<ThreadState>& states, Duration pause) {
    copy_.emplace(pid_, decode_stub_result(pid_, stub_result));
    scheduler_.emplace(*copy_, states, *this);
    std::vector<int> ids;
    ids.reserve(states.size());
    for (const ThreadState& state : states) ids.push_back(state.thread.id);
    return Message(Kind::kDone, pause, copy_->tracee().id(), ids);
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
  int pid_ = 0;
  std::optional<CopyProcess> copy_;
  std::optional<Scheduler> scheduler_;
  std::optional<StoppedProcess> stopped_;
};

}  // namespace

int serve() {
  prctl(PR_SET_NAME, kProcessName);
  // SIGCHLD is waited for. The others have no say: the end of the command is the one way to end.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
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
