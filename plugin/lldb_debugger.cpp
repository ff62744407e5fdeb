#include "lldb_debugger.h"

#include <fmt/core.h>
#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBData.h>
#include <lldb/API/SBFile.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>
#include <lldb/API/SBUnixSignals.h>
#include <lldb/API/SBValue.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "attach/arch/machine.h"
#include "attach/cli/own_folder.h"
#include "attach/debugger/debugger_memory.h"
#include "attach/guardian/ptrace/alarm.h"
#include "attach/procfs/proc.h"
#include "attach/targets/stub.h"
#include "base/numbers.h"
#include "base/text.h"
#include "collector_signals.h"

namespace biopsy {
namespace {

constexpr int kMostStopsInACall = 1000;
constexpr lldb::tid_t kFiberThread = 0x7fffffff;  // as in biopsy_lldb_fiber.py

std::string path_of(const lldb::SBFileSpec& file) {
  std::string path(PATH_MAX, '\0');
  path.resize(file.GetPath(path.data(), path.size()));
  return path;
}

void require(const lldb::SBError& error, std::string_view action) {
  if (error.Success()) return;
  const char* reason = error.GetCString();
  throw Error(fmt::format("LLDB cannot {}: {}", action, trim(reason != nullptr ? reason : "")));
}

bool is_for_the_debugger(int signal) {
  return signal == SIGTRAP || signal == SIGSTOP || signal == SIGINT || signal == SIGSEGV ||
         signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
}

// LLDB has breakpoints of its own, with negative ids, and one may coincide with our interrupt.
bool stopped_for_the_user(lldb::SBThread thread) {
  const auto which = static_cast<int>(thread.GetStopReasonDataAtIndex(0));
  const lldb::StopReason reason = thread.GetStopReason();
  return reason == lldb::eStopReasonWatchpoint ||
         (reason == lldb::eStopReasonBreakpoint && which > 0) ||
         (reason == lldb::eStopReasonSignal && which != SIGSTOP && is_for_the_debugger(which));
}

// A signal that stopped a call would be thrown away with it, and a collector's would end every run
// at once. So for that long they go straight to the program.
class SignalsPassed {
 public:
  explicit SignalsPassed(const lldb::SBUnixSignals& signals) : signals_(signals) {
    for (int i = 0; i < signals_.GetNumSignals(); ++i) {
      const int number = signals_.GetSignalAtIndex(i);
      if (is_for_the_debugger(number) || !signals_.GetShouldStop(number)) continue;
      signals_.SetShouldStop(number, false);
      signals_.SetShouldNotify(number, false);
      stopping_.push_back(number);
    }
  }
  SignalsPassed(const SignalsPassed&) = delete;
  ~SignalsPassed() {
    for (const int number : stopping_) {
      signals_.SetShouldStop(number, true);
      signals_.SetShouldNotify(number, true);
    }
  }

 private:
  lldb::SBUnixSignals signals_;
  std::vector<int> stopping_;
};

// The signal with which a call of ours ends.
class SignalCaught {
 public:
  SignalCaught(const lldb::SBUnixSignals& signals, int number)
      : signals_(signals), number_(number), used_to_stop_(signals_.GetShouldStop(number)) {
    signals_.SetShouldStop(number_, true);
  }
  SignalCaught(const SignalCaught&) = delete;
  ~SignalCaught() { signals_.SetShouldStop(number_, used_to_stop_); }

 private:
  lldb::SBUnixSignals signals_;
  int number_;
  bool used_to_stop_;
};

class OthersSuspended {
 public:
  OthersSuspended(lldb::SBProcess& process, int runner) : selected_(process.GetSelectedThread()) {
    for (uint32_t i = 0; i < process.GetNumThreads(); ++i) {
      lldb::SBThread thread = process.GetThreadAtIndex(i);
      if (static_cast<int>(thread.GetThreadID()) == runner || thread.IsSuspended()) continue;
      thread.Suspend();
      suspended_.push_back(thread);
    }
  }
  OthersSuspended(const OthersSuspended&) = delete;
  ~OthersSuspended() {
    for (lldb::SBThread& thread : suspended_) thread.Resume();
    selected_.GetProcess().SetSelectedThread(selected_);
    selected_.SetSelectedFrame(frame_);
  }

 private:
  lldb::SBThread selected_;
  uint32_t frame_ = selected_.GetSelectedFrame().GetFrameID();
  std::vector<lldb::SBThread> suspended_;
};

}  // namespace

int lldb_release() {
  const std::string_view text = lldb::SBDebugger::GetVersionString();  // "lldb version 19.1.7"
  const std::string_view rest = text.substr(std::min(text.find_first_of("123456789"), text.size()));
  return static_cast<int>(parse_unsigned(rest.substr(0, rest.find('.'))).value_or(0));
}

LldbDebugger::LldbDebugger(const lldb::SBDebugger& debugger, lldb::SBCommandReturnObject& result,
                           uint32_t& own_stops)
    : debugger_(debugger),
      result_(result),
      process_(debugger_.GetSelectedTarget().GetProcess()),
      own_stops_(own_stops) {}

void LldbDebugger::print(FrontEnd::Stream stream, std::string_view text) {
  if (stream == FrontEnd::Stream::kResult) {
    result_.Printf("%.*s", static_cast<int>(text.size()), text.data());
  } else if (stream == FrontEnd::Stream::kMessage) {
    result_.SetError(std::string(text).c_str());
  } else {
    lldb::SBFile file = debugger_.GetErrorFile();
    size_t written = 0;
    file.Write(reinterpret_cast<const uint8_t*>(text.data()), text.size(), &written);
    file.Flush();
  }
}

bool LldbDebugger::is_terminal() const {
  return debugger_.GetUseColor() && isatty(STDOUT_FILENO) != 0;
}

bool LldbDebugger::interrupted() {
  return debugger_.GetCommandInterpreter().WasInterrupted();
}

int LldbDebugger::pid() {
  const lldb::StateType state = process_.GetState();
  if (state == lldb::eStateRunning || state == lldb::eStateStepping) {
    throw Error("the process is running.", "Stop it first, with `process interrupt`.");
  }
  const bool stopped = state == lldb::eStateStopped || state == lldb::eStateCrashed;
  return stopped && !core() ? static_cast<int>(process_.GetProcessID()) : 0;
}

std::vector<int> LldbDebugger::threads() {
  std::vector<int> ids;
  for (uint32_t i = 0; i < process_.GetNumThreads(); ++i) {
    const lldb::tid_t id = process_.GetThreadAtIndex(i).GetThreadID();
    if (id != kFiberThread) ids.push_back(static_cast<int>(id));
  }
  return ids;
}

// The user's expressions count, since they run the program too. Attaching again starts LLDB's count
// afresh, under another unique id.
uint64_t LldbDebugger::stop_count() {
  return uint64_t{process_.GetUniqueID()} << 32 | (process_.GetStopID(true) - own_stops_);
}

std::string LldbDebugger::read_register(int thread, const std::string& name) {
  lldb::SBData data =
      process_.GetThreadByID(thread).GetFrameAtIndex(0).FindRegister(name.c_str()).GetData();
  std::string bytes(data.GetByteSize(), '\0');
  lldb::SBError error;
  bytes.resize(bytes.empty() ? 0 : data.ReadRawData(error, 0, bytes.data(), bytes.size()));
  return bytes;
}

size_t LldbDebugger::read_memory(Address address, std::span<std::byte> into) {
  lldb::SBError error;
  return process_.ReadMemory(address.value(), into.data(), into.size(), error);
}

void LldbDebugger::write_memory(Address address, std::string_view bytes) {
  lldb::SBError error;
  process_.WriteMemory(address.value(), bytes.data(), bytes.size(), error);
  require(error, "write to the process");
}

Registers LldbDebugger::registers_of(int thread) {
  return machine::general_registers(
      [&](const std::string& name) { return read_register(thread, name); }, -1,
      DebuggerMemory(*this, pid()));
}

void LldbDebugger::write_register(int thread, const std::string& name, uint64_t value) {
  lldb::SBFrame frame = process_.GetThreadByID(thread).GetFrameAtIndex(0);
  lldb::SBValue place = frame.FindRegister(machine::name_in_lldb(name).c_str());
  lldb::SBError error;
  place.SetValueFromCString(std::to_string(value).c_str(), error);
  require(error, "set a register");
  // Only this way does LLDB forget the frames that it has unwound.
  if (machine::is_program_counter(name)) frame.SetPC(value);
}

void LldbDebugger::set_registers(const Thread& thread, const Registers& wanted) {
  for (const auto& [name, value] : machine::changed_values(thread.registers, wanted)) {
    write_register(thread.id, name, value);
  }
}

std::string LldbDebugger::list_breakpoints() {
  return run_command("breakpoint list --full --internal") + run_command("breakpoint list --full");
}

std::string LldbDebugger::run_command(const std::string& line) {
  lldb::SBCommandReturnObject result;
  debugger_.GetCommandInterpreter().HandleCommand(line.c_str(), result);
  return result.GetOutput() != nullptr ? result.GetOutput() : "";
}

std::optional<CoreFiles> LldbDebugger::core() {
  if (!process_.IsValid() || process_.GetPluginName() != std::string_view("elf-core")) return {};
  return CoreFiles{path_of(process_.GetCoreFile()), path_of(process_.GetTarget().GetExecutable())};
}

void LldbDebugger::show_stack(const std::string& registers, const std::string& name) {
  const bool is_shown = process_.GetThreadByID(kFiberThread).IsValid();
  if (registers == "{}" && !is_shown) return;
  const std::string script = own_folder() + "biopsy_lldb_fiber.py";
  const std::string setting = "settings set target.process.";
  // The name is the program's text, so it reaches Python as digits.
  std::string digits;
  for (const char c : name) digits += fmt::format("{:02x}", static_cast<uint8_t>(c));
  run_command(registers == "{}"
                  ? "script lldb.biopsy_fiber = None"
                  : fmt::format("script lldb.biopsy_fiber = ({}, bytes.fromhex('{}').decode(), {})",
                                process_.GetStopID(), digits, registers));
  run_command(setting + "experimental.os-plugin-reports-all-threads false");
  run_command(fmt::format("{}python-os-plugin-path \"{}\"", setting, script));
  if (registers == "{}") {
    process_.SetSelectedThread(process_.GetThreadAtIndex(0));
  } else if (!process_.SetSelectedThreadByID(kFiberThread)) {
    throw Error("LLDB did not take the fiber for a thread.", "This needs an LLDB with Python.");
  }
}

std::string LldbDebugger::send_packet(const std::string& packet) {
  const std::string said = run_command(fmt::format("process plugin packet send '{}'", packet));
  const std::string_view output = said;
  const std::string_view reply = trim(output.substr(output.rfind(' ') + 1));
  if (reply != "OK" && !parse_unsigned(reply)) throw Error("LLDB's server refused " + packet + ".");
  return std::string(reply);
}

void LldbDebugger::continue_and_wait() {
  const bool was_asynchronous = debugger_.GetAsync();
  debugger_.SetAsync(false);
  const lldb::SBError error = process_.Continue();
  debugger_.SetAsync(was_asynchronous);
  require(error, "continue the process");
}

// Signals that were pending stop it on the way.
Registers LldbDebugger::run_to(int thread, Address end, int signal) {
  const SignalsPassed passed(process_.GetUnixSignals());
  const SignalCaught caught(process_.GetUnixSignals(), signal);
  CollectorSignalsDeferred deferred(process_, thread);
  const OthersSuspended suspended(process_, thread);
  for (int stops = 0; stops < kMostStopsInACall; ++stops) {
    continue_and_wait();
    deferred.note_stop();
    if (const Registers now = registers_of(thread); now.program_counter() == end) return now;
  }
  throw Error("a call in the process did not return.");
}

// Not an expression, which drops pending signals and returns into a breakpoint. After each step
// here the thread can be left to itself, so nothing is put back after a failure.
int64_t LldbDebugger::call(const Target& target, const Thread& thread, Address stub,
                           Address function, const std::vector<uint64_t>& arguments) {
  const uint32_t stops_before = process_.GetStopID(true);
  const Address place = find_room_for_entry(target);
  if (thread.registers.program_counter() - place < machine::entry().size()) {
    throw Error("an earlier call in the process has not ended.", "Continue it for a moment.");
  }
  const int signal = find_idle_signal(pid(), proc::status(thread.id).bits("SigBlk"));
  const machine::EntryCall call = machine::prepare_entry_call(
      thread.registers, place, stub, function, arguments,
      {proc::innermost_id(pid()), proc::innermost_id(thread.id), signal});
  write_memory(stub, machine::stub());
  write_memory(place, call.armed);
  Registers entering = thread.registers;
  machine::set_program_counter(entering, call.start);
  set_registers(thread, entering);

  // Only the server can save and restore which system call is under way, and saving clears that.
  const std::string saved = send_packet(fmt::format("QSaveRegisterState;thread:{:x};", thread.id));
  const Registers ended = run_to(thread.id, call.end, signal);
  write_memory(place, call.idle);
  send_packet(fmt::format("QRestoreRegisterState:{};thread:{:x};", saved, thread.id));
  // All but the program counter hold these values already. LLDB's own record has to agree.
  set_registers({thread.id, ended}, thread.registers);
  own_stops_ += process_.GetStopID(true) - stops_before;
  return machine::result_of_entry_call(ended);
}

SampledRun::End LldbDebugger::run_for(Duration duration, const std::atomic<bool>& enough,
                                      const std::function<void()>& before_stop) {
  using End = SampledRun::End;
  const SignalsPassed passed(process_.GetUnixSignals());
  const Alarm alarm(duration, enough, [&, process = process_]() mutable {
    before_stop();
    process.SendAsyncInterrupt();
  });
  continue_and_wait();
  for (uint32_t i = 0; i < process_.GetNumThreads(); ++i) {
    lldb::SBThread thread = process_.GetThreadAtIndex(i);
    if (!stopped_for_the_user(thread)) continue;
    const bool by_signal = thread.GetStopReason() == lldb::eStopReasonSignal;
    return by_signal && thread.GetStopReasonDataAtIndex(0) == SIGINT ? End::kInterrupted
                                                                     : End::kStopped;
  }
  return alarm.has_rung() ? End::kElapsed : End::kStopped;
}

}  // namespace biopsy
