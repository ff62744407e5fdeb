#pragma once

#include "attach/debugger.h"
#include "attach/guardian/client.h"
#include "target/injector.h"

namespace biopsy {

// An Injector whose guardian makes the calls and empties the pipe.
class GuardedInjector : public Injector {
 public:
  // `turn` is from wait_for_turn().
  GuardedInjector(const std::string& executable, Descriptor turn, guardian::Subject subject,
                  Monitor& monitor)
      : turn_(std::move(turn)), guardian_(executable), subject_(subject), monitor_(monitor) {}

  Duration pause() const override { return pause_; }
  uint64_t call(Address function, const std::vector<uint64_t>& arguments) override;
  void write(Address address, std::string_view bytes) override;
  std::string compile(const Routine& routine) const override;
  void start_draining(int data_descriptor, int signal_descriptor) override;
  void finish_draining(Sink& out) override;

 protected:
  int pid() const { return subject_.pid; }

 private:
  Descriptor turn_;
  guardian::Client guardian_;
  guardian::Subject subject_;
  Monitor& monitor_;
  Duration pause_{};
};

// The same where a debugger is the tracer, and so has to make the calls.
class DebuggerInjector : public GuardedInjector {
 public:
  DebuggerInjector(Debugger& debugger, const std::string& executable, Descriptor turn,
                   const guardian::Subject& subject, Monitor& monitor)
      : GuardedInjector(executable, std::move(turn), subject, monitor), debugger_(debugger) {}

  uint64_t call(Address function, const std::vector<uint64_t>& arguments) override {
    return debugger_.call(pid(), function, arguments);
  }
  void write(Address address, std::string_view bytes) override {
    debugger_.write_memory(address, bytes);
  }

 private:
  Debugger& debugger_;
};

}  // namespace biopsy
