#include <unistd.h>

#include "attach/budgets/own_budget.h"
#include "attach/budgets/tracing_limit.h"
#include "attach/targets/core_target.h"
#include "attach/guardian/channel.h"
#include "attach/guardian/server.h"
#include "attach/cli/host_check.h"
#include "attach/cli/interrupts.h"
#include "attach/launch/launched_target.h"
#include "attach/cli/line_reader.h"
#include "attach/cli/shell_only.h"
#include "attach/trace_relay/relay.h"
#include "commands/cli/session.h"

namespace biopsy {
namespace {

class Shell : public FrontEnd {
 public:
  void print(Stream stream, std::string_view text) override {
    if (write_all(descriptor_of(stream), text) || stream != Stream::kResult) return;
    throw Error("cannot write to standard output: " + describe_errno(errno) + ".");
  }

  bool is_terminal(Stream stream) const override { return isatty(descriptor_of(stream)) != 0; }
  bool interrupted() override { return interrupts_.take(); }
  std::unique_ptr<Target> open_core(const CoreFiles& files, Monitor& monitor) override {
    return std::make_unique<CoreTarget>(files, monitor);
  }
  std::vector<Finding> examine_host() const override { return biopsy::examine_host(); }
  std::unique_ptr<Budget> open_budget(const Safeguards& safeguards) override {
    return std::make_unique<OwnBudget>(safeguards);
  }
  std::unique_ptr<Target> process_at_hand() override { return nullptr; }
  std::unique_ptr<Target> open_process(int pid) override {
    return std::make_unique<PtraceTarget>(pid, "/proc/self/exe");
  }
  std::unique_ptr<Target> start_program(const Program& program, Monitor& monitor) override {
    return std::make_unique<LaunchedTarget>(std::make_unique<Child>(program, monitor),
                                            "/proc/self/exe");
  }

  std::optional<std::string> read_line(std::string_view prompt) override {
    std::optional<std::string> line = lines_.read(prompt);
    interrupts_.take();  // one that came while waiting is not meant for this line
    return line;
  }

 private:
  static int descriptor_of(Stream stream) {
    return stream == Stream::kResult ? STDOUT_FILENO : STDERR_FILENO;
  }

  Interrupts interrupts_;
  LineReader lines_;
};

}  // namespace
}  // namespace biopsy

int main(int argc, char** argv) {
  if (argc > 0 && argv[0] == std::string_view(biopsy::guardian::kProcessName)) {
    return biopsy::guardian::serve();
  }
  if (argc == 2 && argv[0] == std::string_view(biopsy::tracing::kRelayName)) {
    return biopsy::tracing::relay(argv[1]);
  }
  biopsy::Shell shell;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (argv[0] == std::string_view(biopsy::kTracingLimitName)) {
    return biopsy::keep_tracing_limit(shell, words);
  }
  if (const auto code = biopsy::run_shell_word(shell, words)) return static_cast<int>(*code);
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then an ordinary failure to write
  return static_cast<int>(biopsy::Session().run(shell, words));
}
