#include <csignal>

#include "attach/budgets/tracing_limit.h"
#include "attach/cli/shell.h"
#include "attach/cli/shell_only.h"
#include "attach/guardian/channel.h"
#include "attach/guardian/server.h"
#include "attach/trace_relay/relay.h"
#include "commands/cli/session.h"
#include "registry/registry.h"

int main(int argc, char** argv) {
  if (argc > 0 && argv[0] == std::string_view(biopsy::guardian::kProcessName)) {
    return biopsy::guardian::serve();
  }
  if (argc == 2 && argv[0] == std::string_view(biopsy::tracing::kRelayName)) {
    return biopsy::tracing::relay(argv[1]);
  }
  biopsy::Shell shell("/proc/self/exe");
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (argv[0] == std::string_view(biopsy::kTracingLimitName)) {
    return biopsy::keep_tracing_limit(shell, words);
  }
  if (const auto code = biopsy::run_shell_word(shell, words)) return static_cast<int>(*code);
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then an ordinary failure to write
  return static_cast<int>(biopsy::Session(biopsy::known_runtimes()).run(shell, words));
}
