#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "commands/cli/front_end.h"

namespace biopsy {

// All that LLDB and gdb each have to supply. Failures are thrown as Errors.
class Debugger {
 public:
  virtual ~Debugger() = default;

  virtual void print(FrontEnd::Stream stream, std::string_view text) = 0;
  virtual bool is_terminal() const = 0;

  // A request to stop that does not come as SIGINT, as from an editor.
  virtual bool interrupted() { return false; }

  // Of the live process that it holds stopped, or 0 if it has none.
  virtual int pid() = 0;
  virtual std::vector<int> threads() = 0;

  virtual std::optional<CoreFiles> core() = 0;

  // As FrontEnd::show_stack(). `registers` is a JSON object of names and values, empty for none.
  virtual void show_stack(const std::string& registers, const std::string& name) = 0;

  // Changes whenever the program has run, except by call().
  virtual uint64_t stop_count() = 0;

  // A register of a thread's innermost frame, or no bytes if there is none of that name.
  virtual std::string read_register(int thread, const std::string& name) = 0;

  // Shows what its breakpoints cover, not the breakpoints.
  virtual size_t read_memory(Address address, std::span<std::byte> into) = 0;
  virtual void write_memory(Address address, std::string_view bytes) = 0;

  // Changes only those that differ from `thread`'s.
  virtual void set_registers(const Thread& thread, const Registers& wanted) = 0;

  // Whether it traces the process on the thread that runs our commands, and not through a server.
  virtual bool is_the_tracer() const = 0;

  // As guardian::call_stub(). No other thread runs and no signal is lost. If the debugger fails or
  // dies at any point, the thread finds its own way back.
  virtual int64_t call(const Target& target, const Thread& thread, Address stub, Address function,
                       const std::vector<uint64_t>& arguments) = 0;

  // One line for each place: its number, which is negative for the debugger's own, and its address.
  virtual std::string list_breakpoints() = 0;

  // Inserts now what it would insert for the next run alone. False if there is nothing of the kind.
  virtual bool insert_breakpoints() { return false; }

  // Continues the program, passing its signals through, and stops it again after `duration`, or
  // soon after `enough` is set. Just before that, `before_stop` is called on another thread. Gives
  // kStopped or kInterrupted if something else stopped it first.
  virtual SampledRun::End run_for(Duration duration, const std::atomic<bool>& enough,
                                  const std::function<void()>& before_stop) = 0;
};

}  // namespace biopsy
