// The library as the gdb scripts call it. This interface is private: the two ship together.

#include <unistd.h>

#include <array>
#include <climits>

#include "attach/arch/machine.h"
#include "attach/debugger/debugger_front_end.h"
#include "attach/guardian/ptrace/alarm.h"
#include "attach/guardian/ptrace/stub_call.h"
#include "attach/guardian/ptrace/tracee.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"
#include "attach/targets/stub.h"
#include "commands/cli/session.h"
#include "registry/registry.h"

#define BIOPSY_EXPORT extern "C" __attribute__((visibility("default")))

// A negative result is a failure, whose text last_error gives. The order is that of SIGNATURES
// in biopsy_gdb_host.py.
struct biopsy_callbacks {
  int64_t (*last_error)(char* into, size_t size);
  int64_t (*print)(int stream, const char* text, size_t size);
  int64_t (*is_terminal)();
  int64_t (*pid)();
  int64_t (*stop_count)();
  int64_t (*thread_at)(size_t index);  // 0 past the last
  int64_t (*read_register)(int thread, const char* name, char* into, size_t size);
  int64_t (*read_memory)(uint64_t address, void* into, size_t size);
  int64_t (*write_memory)(uint64_t address, const char* bytes, size_t size);
  int64_t (*write_register)(int thread, const char* name, uint64_t value);
  int64_t (*forget_registers)();
  int64_t (*list_breakpoints)(char* into, size_t size);
  int64_t (*insert_breakpoints)();
  int64_t (*resume)(int signal);  // SIGINT, or `signal` from this process, if that ended the run
  int64_t (*core_path)(int of_executable, char* into, size_t size);
  int64_t (*show_stack)(const char* registers);
};

namespace biopsy {
namespace {

class GdbDebugger : public Debugger {
 public:
  explicit GdbDebugger(const biopsy_callbacks& gdb) : gdb_(gdb) {}

  // It fails when the user quits gdb's pager.
  void print(FrontEnd::Stream stream, std::string_view text) override {
    const bool failed = gdb_.print(static_cast<int>(stream), text.data(), text.size()) < 0;
    if (failed && stream == FrontEnd::Stream::kResult) throw Cancelled();
  }

  bool is_terminal() const override { return gdb_.is_terminal() > 0; }
  int pid() override { return static_cast<int>(checked(gdb_.pid())); }
  std::optional<CoreFiles> core() override {
    std::array<std::string, 2> paths;
    for (int i = 0; i < 2; ++i) {
      paths[i].resize(PATH_MAX);
      paths[i].resize(checked(gdb_.core_path(i, paths[i].data(), paths[i].size())));
    }
    return paths[0].empty() ? std::nullopt : std::optional(CoreFiles{paths[0], paths[1]});
  }

  void show_stack(const std::string& registers, const std::string& /*name*/) override {
    checked(gdb_.show_stack(registers.c_str()));
  }

  uint64_t stop_count() override { return checked(gdb_.stop_count()); }

  std::vector<int> threads() override {
    std::vector<int> ids;
    while (const auto id = checked(gdb_.thread_at(ids.size()))) ids.push_back(static_cast<int>(id));
    return ids;
  }

  std::string read_register(int thread, const std::string& name) override {
    std::array<char, 64> bytes{};
    const size_t size =
        checked(gdb_.read_register(thread, name.c_str(), bytes.data(), bytes.size()));
    return {bytes.data(), size};
  }

  size_t read_memory(Address address, std::span<std::byte> into) override {
    return std::max<int64_t>(0, gdb_.read_memory(address.value(), into.data(), into.size()));
  }

  void write_memory(Address address, std::string_view bytes) override {
    checked(gdb_.write_memory(address.value(), bytes.data(), bytes.size()));
  }

  // gdb then writes the general registers alone. Its own calls write the vector registers too,
  // which before gdb 14 fails on a processor with AMX.
  void set_registers(const Thread& thread, const Registers& wanted) override {
    for (const auto& [name, value] : machine::changed_values(thread.registers, wanted)) {
      checked(gdb_.write_register(thread.id, name.c_str(), value));
    }
  }

  bool is_the_tracer() const override { return true; }

  int64_t call(const Target& target, const Thread& thread, Address stub, Address function,
               const std::vector<uint64_t>& arguments) override {
    if (proc::tracer_of(thread.id) != gettid()) {
      throw Error("gdb holds " + target.name() + " through a server, so no call in it is safe.",
                  "Attach gdb itself, with `gdb -p PID`, or run the command in the shell.");
    }
    try {
      const int64_t result =
          guardian::call_stub_behind_debugger(pid(), thread.id, stub, function, arguments);
      checked(gdb_.forget_registers());  // it may have finished starting a thread
      return result;
    } catch (const guardian::TraceeGone&) {
      throw process_exited(pid());
    }
  }

  std::string list_breakpoints() override {
    std::string listing(1 << 20, '\0');
    listing.resize(checked(gdb_.list_breakpoints(listing.data(), listing.size())));
    return listing;
  }

  bool insert_breakpoints() override { return checked(gdb_.insert_breakpoints()) != 0; }

  // Not gdb's own SIGINT: if a breakpoint came first, that would stay pending and kill the program
  // once detached.
  SampledRun::End run_for(Duration duration, const std::atomic<bool>& enough,
                          const std::function<void()>& before_stop) override {
    const int process = pid();
    const int idle = find_idle_signal(process, proc::status(process).bits("SigBlk"));
    const int ours = idle != SIGSTOP ? idle : SIGCHLD;  // a stray one of those is seldom minded
    const Alarm alarm(duration, enough, [&] {
      before_stop();
      tgkill(process, process, ours);
    });
    const int64_t signal = checked(gdb_.resume(ours));
    if (signal == SIGINT) return SampledRun::End::kInterrupted;
    return signal == ours ? SampledRun::End::kElapsed : SampledRun::End::kStopped;
  }

 private:
  int64_t checked(int64_t result) const {
    if (result >= 0) return result;
    std::string message(1024, '\0');
    message.resize(std::max<int64_t>(0, gdb_.last_error(message.data(), message.size())));
    throw Error(message);
  }

  const biopsy_callbacks& gdb_;
};

}  // namespace
}  // namespace biopsy

BIOPSY_EXPORT void* biopsy_new_session() {
  return new (std::nothrow) biopsy::Session(biopsy::known_runtimes());
}

BIOPSY_EXPORT void biopsy_each_group(void (*visit)(const char* word, const char* help)) {
  for (const auto& group : biopsy::command_groups()) visit(group.word.c_str(), group.help.c_str());
}

// Returns the exit code.
BIOPSY_EXPORT int biopsy_run(void* session, const biopsy_callbacks* callbacks, const char* line) {
  biopsy::GdbDebugger gdb(*callbacks);
  biopsy::DebuggerFrontEnd front_end(gdb);
  return static_cast<int>(static_cast<biopsy::Session*>(session)->run_line(front_end, line));
}
