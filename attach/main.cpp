#include <unistd.h>

#include <csignal>

#include "commands/session.h"

namespace biopsy {
namespace {

volatile std::sig_atomic_t interrupt_count = 0;

class Shell : public FrontEnd {
 public:
  void print(Stream stream, std::string_view text) override {
    if (write_all(descriptor_of(stream), text) || stream != Stream::kResult) return;
    throw Error("cannot write to standard output: " + describe_errno(errno) + ".");
  }

  bool is_terminal(Stream stream) const override { return isatty(descriptor_of(stream)) != 0; }
  bool interrupted() override { return std::exchange(interrupt_count, 0) != 0; }
  std::unique_ptr<Target> process_at_hand() override { return nullptr; }
  std::unique_ptr<Target> open_process(int /*pid*/) override { return nullptr; }

 private:
  static int descriptor_of(Stream stream) {
    return stream == Stream::kResult ? STDOUT_FILENO : STDERR_FILENO;
  }
};

// Without SA_RESTART, so that a blocked read notices.
void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupt_count = 1; };
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace
}  // namespace biopsy

int main(int argc, char** argv) {
  biopsy::catch_interrupts();
  biopsy::Shell shell;
  return static_cast<int>(biopsy::Session().run(shell, {argv + 1, argv + argc}));
}
