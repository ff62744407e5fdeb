#pragma once

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBProcess.h>

#include "attach/debugger/debugger.h"

namespace biopsy {

// Of the LLDB that has loaded us: 19.
int lldb_release();

// LLDB, for the length of one command.
class LldbDebugger : public Debugger {
 public:
  // `own_stops` counts the stops that call() has caused, over all commands.
  LldbDebugger(const lldb::SBDebugger& debugger, lldb::SBCommandReturnObject& result,
               uint32_t& own_stops);

  void print(FrontEnd::Stream stream, std::string_view text) override;
  bool is_terminal() const override;
  bool interrupted() override;
  int pid() override;
  std::vector<int> threads() override;
  std::optional<CoreFiles> core() override;
  void show_stack(const std::string& registers, const std::string& name) override;
  uint64_t stop_count() override;
  std::string read_register(int thread, const std::string& name) override;
  size_t read_memory(Address address, std::span<std::byte> into) override;
  void write_memory(Address address, std::string_view bytes) override;
  void set_registers(const Thread& thread, const Registers& wanted) override;
  bool is_the_tracer() const override { return false; }
  int64_t call(const Target& target, const Thread& thread, Address stub, Address function,
               const std::vector<uint64_t>& arguments) override;
  std::string list_breakpoints() override;
  SampledRun::End run_for(Duration duration, const std::atomic<bool>& enough,
                          const std::function<void()>& before_stop) override;

 private:
  Registers registers_of(int thread);
  void write_register(int thread, const std::string& name, uint64_t value);
  Registers run_to(int thread, Address end, int signal);
  std::string run_command(const std::string& line);
  std::string send_packet(const std::string& packet);
  void continue_and_wait();

  mutable lldb::SBDebugger debugger_;
  lldb::SBCommandReturnObject& result_;
  lldb::SBProcess process_;
  uint32_t& own_stops_;
};

}  // namespace biopsy
