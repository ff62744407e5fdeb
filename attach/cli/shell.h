#pragma once

#include <unistd.h>

#include "attach/budgets/own_budget.h"
#include "attach/cli/host_check.h"
#include "attach/cli/interrupts.h"
#include "attach/cli/line_reader.h"
#include "attach/launch/launched_target.h"
#include "attach/targets/core_target.h"

namespace biopsy {

// The front end of the executable.
class Shell : public FrontEnd {
 public:
  // `executable` is the biopsy program, which serves as the guardian.
  explicit Shell(std::string executable) : executable_(std::move(executable)) {}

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
    return std::make_unique<PtraceTarget>(pid, executable_);
  }
  std::unique_ptr<Target> start_program(const Program& program, Monitor& monitor) override {
    return std::make_unique<LaunchedTarget>(std::make_unique<Child>(program, monitor), executable_);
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

  std::string executable_;
  Interrupts interrupts_;
  LineReader lines_;
};

}  // namespace biopsy
