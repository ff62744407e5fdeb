#pragma once

#include "attach/budgets/own_budget.h"
#include "attach/cli/host_check.h"
#include "attach/cli/interrupts.h"
#include "attach/debugger/debugger.h"
#include "attach/targets/core_target.h"

namespace biopsy {

// The front end of one command in either debugger.
class DebuggerFrontEnd : public FrontEnd {
 public:
  explicit DebuggerFrontEnd(Debugger& debugger) : debugger_(debugger) {}

  void print(Stream stream, std::string_view text) override { debugger_.print(stream, text); }
  bool is_terminal(Stream /*stream*/) const override { return debugger_.is_terminal(); }
  bool interrupted() override {
    return DeferredQuit::is_due() || interrupts_.take() || debugger_.interrupted();
  }
  std::unique_ptr<Target> open_core(const CoreFiles& files, Monitor& monitor) override {
    return std::make_unique<CoreTarget>(files, monitor);
  }
  std::optional<CoreFiles> core_at_hand() override { return debugger_.core(); }
  void show_stack(const std::optional<Registers>& registers, const std::string& name) override;
  std::vector<Finding> examine_host() const override { return biopsy::examine_host(); }
  std::unique_ptr<Budget> open_budget(const Safeguards& safeguards) override {
    return std::make_unique<OwnBudget>(safeguards);
  }
  std::unique_ptr<Target> process_at_hand() override;
  std::unique_ptr<Target> open_process(int pid) override;
  bool is_debugger() const override { return true; }
  std::optional<ProcessStop> process_stop() override;

 private:
  Debugger& debugger_;
  DeferredQuit quit_;
  Interrupts interrupts_;
};

}  // namespace biopsy
