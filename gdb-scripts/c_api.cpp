// The library as the gdb scripts call it. This interface is private: the two ship together.

#include <fmt/core.h>

#include <array>
#include <climits>

#include "attach/alarm.h"
#include "attach/debugger_front_end.h"
#include "attach/guardian/tracee.h"
#include "base/text.h"
#include "commands/session.h"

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
  int64_t (*call)(int thread, const char* expression, int64_t* result);
  int64_t (*resume)();  // SIGINT, or SIGCHLD from this process, if that ended the run
  int64_t (*core_path)(int of_executable, char* into, size_t size);
  int64_t (*show_stack)(const char* registers);
};

namespace biopsy {
namespace {

std::string call_expression(Address function, const std::vector<uint64_t>& arguments) {
  std::vector<std::string> values;
  values.reserve(arguments.size());
  for (const uint64_t argument : arguments) values.push_back(fmt::format("{:#x}UL", argument));
  const std::vector<std::string> types(arguments.size(), "unsigned long");
  return fmt::format("((long (*)({})) {})({})", types.empty() ? "void" : join(types, ", "),
                     to_string(function), join(values, ", "));
}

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

  int64_t call(int thread, Address function, const std::vector<uint64_t>& arguments) override {
    const SignalsHeld held(thread);
    int64_t result = 0;
    checked(gdb_.call(thread, call_expression(function, arguments).c_str(), &result));
    return result;
  }

  // Not gdb's own SIGINT: if a breakpoint came first, that would stay pending and kill the program
  // once detached. A stray SIGCHLD is harmless.
  SampledRun::End run_for(Duration duration, const std::atomic<bool>& enough) override {
    const Alarm alarm(duration, enough, [pid = pid()] { tgkill(pid, pid, SIGCHLD); });
    const int64_t signal = checked(gdb_.resume());
    if (signal == SIGINT) return SampledRun::End::kInterrupted;
    return signal == SIGCHLD ? SampledRun::End::kElapsed : SampledRun::End::kStopped;
  }

 private:
  // A signal that stopped a call would be thrown away with it. We run on the thread that gdb traces
  // from, so we can block them all for that long; they stay pending.
  class SignalsHeld {
   public:
    explicit SignalsHeld(int thread) : tracee_(thread) {
      try {
        mask_ = tracee_.signal_mask();
        tracee_.set_signal_mask(~(uint64_t{1} << (SIGTRAP - 1) | uint64_t{1} << (SIGSEGV - 1)));
      } catch (const guardian::TraceeGone&) {
        mask_.reset();  // a gdbserver is the tracer
      }
    }
    SignalsHeld(const SignalsHeld&) = delete;
    ~SignalsHeld() {
      try {
        if (mask_) tracee_.set_signal_mask(*mask_);
      } catch (const std::exception&) {
        return;  // the process has exited
      }
    }

   private:
    guardian::Tracee tracee_;
    std::optional<uint64_t> mask_;
  };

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
  return new (std::nothrow) biopsy::Session();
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
