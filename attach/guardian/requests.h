#pragma once

#include <variant>

#include "attach/allocation_hooks/plant.h"
#include "attach/confinement/seccomp_filter.h"
#include "attach/guardian/channel.h"
#include "attach/guardian/subject.h"
#include "attach/trace_relay/pipe.h"
#include "attach/undo/journal.h"
#include "target/copy.h"

// What a command may ask of its guardian, each with the type of its answer.
namespace biopsy::guardian {

struct Done {};

struct Resumed {
  Duration pause{};
  bool was_held = false;  // the stop did not run out before
};

struct CopyMade {
  Duration pause{};
  int pid = 0;
  std::vector<Thread> threads;
  static auto fields(auto& it) { return std::tie(it.pause, it.pid, it.threads); }
};

template <typename T>
struct AfterStop {
  Duration pause{};
  T value;
};

struct Planted {
  Duration pause{};
  agent::Site site;
  Descriptor file;  // none if the site was in use
  static auto fields(auto& it) { return std::tie(it.pause, it.site, it.file); }
};

struct Stop {
  using Answer = std::vector<Thread>;
  Subject subject;
};

struct Resume {
  using Answer = Resumed;
};

struct Check {
  using Answer = Resumed;
  Subject subject;
  Intrusion intrusion{};
};

struct ReadFilters {
  using Answer = std::vector<SeccompFilter>;
  Subject subject;
  int thread = 0;  // one that the subject traces
};

// The copy, and what runs in it.
struct MakeCopy {
  using Answer = CopyMade;
  Subject subject;
  uint64_t tracer = 0;
};

struct AdoptCopy {
  using Answer = CopyMade;
  Subject subject;
  int64_t stub_result = 0;
  std::vector<ThreadState> states;
  static auto fields(auto& it) { return std::tie(it.subject, it.stub_result, it.states); }
};

struct Allocate {
  using Answer = Address;
  uint64_t bytes = 0;
  uint64_t protection = 0;
};

struct Write {
  using Answer = Done;
  Address address;
  std::string_view bytes;
  static auto fields(auto& it) { return std::tie(it.address, it.bytes); }
};

struct Call {
  using Answer = uint64_t;
  int thread = 0;
  Address function;
  std::vector<uint64_t> arguments;
  static auto fields(auto& it) { return std::tie(it.thread, it.function, it.arguments); }
};

struct Run {
  using Answer = Copy::Progress;
};

struct Interrupt {
  using Answer = Done;
  int thread = 0;
};

struct OpenOutput {
  using Answer = int;
};

struct ExplainDeath {
  using Answer = Done;
};

// What runs in the target itself.
struct LookAtMainThread {
  using Answer = AfterStop<Registers>;
  Subject subject;
};

struct CallInPlace {
  using Answer = AfterStop<std::optional<uint64_t>>;
  Subject subject;
  Address stack_pointer;  // no call is made at another, unless this is null
  Address function;
  std::vector<uint64_t> arguments;
  static auto fields(auto& it) {
    return std::tie(it.subject, it.stack_pointer, it.function, it.arguments);
  }
};

struct WriteInPlace {
  using Answer = Resumed;
  Subject subject;
  Address address;
  std::string_view bytes;
  static auto fields(auto& it) { return std::tie(it.subject, it.address, it.bytes); }
};

struct StartSpool {
  using Answer = Done;
  Subject subject;
  int descriptor = 0;  // of the subject
};

struct ReplaySpool {
  using Answer = Done;
};

struct PlantAgent {
  using Answer = Planted;
  Subject subject;
  std::string_view code;
  agent::Site site;
  static auto fields(auto& it) { return std::tie(it.subject, it.code, it.site); }
};

struct RemoveAgent {
  using Answer = AfterStop<bool>;
  Subject subject;
  agent::Site site;
};

struct OpenPipe {
  using Answer = AfterStop<tracing::Pipe>;
  Subject subject;
};

// It follows a Stop, and ends it.
struct ClosePipe {
  using Answer = Resumed;
  tracing::Pipe pipe;
};

// As the functions of Journal.
struct OpenJournal {
  using Answer = Done;
  Subject subject;
  ChangeKind kind{};
};

struct Apply {
  using Answer = Journal::Outcome;
  std::vector<Change> changes;
  static auto fields(auto& it) { return std::tie(it.changes); }
};

struct Undo {
  using Answer = Duration;
};

struct Record {
  using Answer = Done;
  std::vector<Change> changes;
  static auto fields(auto& it) { return std::tie(it.changes); }
};

struct ListChanges {
  using Answer = std::vector<Change>;
};

struct Forget {
  using Answer = Done;
};

// What has to be cleaned up if the command dies before it dismisses the guardian.
struct WatchDebugger {
  using Answer = Done;
  Subject subject;
  std::vector<Change> breakpoints;
  static auto fields(auto& it) { return std::tie(it.subject, it.breakpoints); }
};

struct WatchAgent {
  using Answer = Done;
  Subject subject;
  std::string_view code;  // none once it is out
  static auto fields(auto& it) { return std::tie(it.subject, it.code); }
};

struct WatchPipe {
  using Answer = Done;
  Subject subject;
  tracing::NewPipe pipe;
};

using Request =
    std::variant<Stop, Resume, Check, ReadFilters, MakeCopy, AdoptCopy, Allocate, Write, Call, Run,
                 Interrupt, OpenOutput, ExplainDeath, LookAtMainThread, CallInPlace, WriteInPlace,
                 StartSpool, ReplaySpool, PlantAgent, RemoveAgent, OpenPipe, ClosePipe, OpenJournal,
                 Apply, Undo, Record, ListChanges, Forget, WatchDebugger, WatchAgent, WatchPipe>;

template <typename Asked>
Message message_of(const Asked& request) {
  return Message(Kind::kRequest, Request(std::in_place_type<Asked>).index(), request);
}

}  // namespace biopsy::guardian
