#include "lldb_debugger.h"

#include <fmt/core.h>
#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBData.h>
#include <lldb/API/SBExpressionOptions.h>
#include <lldb/API/SBFile.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>
#include <lldb/API/SBUnixSignals.h>
#include <lldb/API/SBValue.h>
#include <unistd.h>

#include <csignal>

#include "attach/alarm.h"
#include "base/text.h"

namespace biopsy {
namespace {

void require(const lldb::SBError& error, std::string_view action) {
  if (error.Success()) return;
  const char* reason = error.GetCString();
  throw Error(fmt::format("LLDB cannot {}: {}", action, trim(reason != nullptr ? reason : "")));
}

bool is_for_the_debugger(int signal) {
  return signal == SIGTRAP || signal == SIGSTOP || signal == SIGINT || signal == SIGSEGV ||
         signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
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

}  // namespace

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
  return stopped ? static_cast<int>(process_.GetProcessID()) : 0;
}

std::vector<int> LldbDebugger::threads() {
  std::vector<int> ids;
  for (uint32_t i = 0; i < process_.GetNumThreads(); ++i) {
    ids.push_back(static_cast<int>(process_.GetThreadAtIndex(i).GetThreadID()));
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

int64_t LldbDebugger::call(int thread, Address function, const std::vector<uint64_t>& arguments) {
  lldb::SBExpressionOptions options;
  options.SetLanguage(lldb::eLanguageTypeC);
  options.SetStopOthers(true);
  options.SetTryAllThreads(false);
  options.SetTimeoutInMicroSeconds(0);  // none: cutting the call short would leave signals blocked
  options.SetIgnoreBreakpoints(true);
  options.SetSuppressPersistentResult(true);
  const SignalsPassed passed(process_.GetUnixSignals());
  const std::string expression = call_expression(function, arguments);
  const uint32_t stops_before = process_.GetStopID(true);
  lldb::SBValue value = process_.GetThreadByID(thread).GetFrameAtIndex(0).EvaluateExpression(
      expression.c_str(), options);
  require(value.GetError(), "make a call in the process");
  own_stops_ += process_.GetStopID(true) - stops_before;
  return value.GetValueAsSigned();
}

bool LldbDebugger::run_for(Duration duration) {
  const SignalsPassed passed(process_.GetUnixSignals());
  const Alarm alarm(duration, [process = process_]() mutable { process.SendAsyncInterrupt(); });
  const bool was_asynchronous = debugger_.GetAsync();
  debugger_.SetAsync(false);
  const lldb::SBError error = process_.Continue();
  debugger_.SetAsync(was_asynchronous);
  require(error, "continue the process");

  for (uint32_t i = 0; i < process_.GetNumThreads(); ++i) {
    lldb::SBThread thread = process_.GetThreadAtIndex(i);
    const lldb::StopReason reason = thread.GetStopReason();
    const bool is_ours =
        reason == lldb::eStopReasonSignal && thread.GetStopReasonDataAtIndex(0) == SIGSTOP;
    if (reason > lldb::eStopReasonNone && !is_ours) return false;
  }
  return alarm.has_rung();
}

}  // namespace biopsy
