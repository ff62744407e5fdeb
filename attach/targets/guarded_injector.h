#pragma once

#include "attach/debugger/debugger_target.h"
#include "attach/guardian/client.h"
#include "target/injector.h"

namespace biopsy {

// An Injector whose guardian makes the calls and empties the pipe. Only the main thread stops.
class GuardedInjector : public Injector {
 public:
  // `turn` is from wait_for_turn().
  GuardedInjector(const std::string& executable, Descriptor turn, guardian::Subject subject,
                  Monitor& monitor)
      : turn_(std::move(turn)), guardian_(executable), subject_(subject), monitor_(monitor) {}

  Duration pause() const override { return pause_; }
  uint64_t call(Address function, const std::vector<uint64_t>& arguments) override;
  bool call_if_at(Address stack_pointer, Address function,
                  const std::vector<uint64_t>& arguments) override;
  Registers main_thread() override;
  void write(Address address, std::string_view bytes) override;
  std::string compile(const Routine& routine) const override;
  void start_draining(int descriptor) override;
  void finish_draining(Sink& out) override;

 protected:
  const guardian::Subject& subject() const { return subject_; }

 private:
  // Wherever the thread is, without a `stack_pointer`.
  std::optional<uint64_t> ask_to_call(Address stack_pointer, Address function,
                                      const std::vector<uint64_t>& arguments);

  Descriptor turn_;
  guardian::Client guardian_;
  guardian::Subject subject_;
  Monitor& monitor_;
  Duration pause_{};
};

// The same where a debugger is the tracer, and so has to make the calls.
class DebuggerInjector : public GuardedInjector {
 public:
  DebuggerInjector(DebuggerTarget& target, const std::string& executable, Descriptor turn,
                   const guardian::Subject& subject, Monitor& monitor)
      : GuardedInjector(executable, std::move(turn), subject, monitor), target_(target) {}

  uint64_t call(Address function, const std::vector<uint64_t>& arguments) override {
    return target_.call(subject().pid, subject().stub, function, arguments);
  }
  bool call_if_at(Address /*stack_pointer*/, Address function,
                  const std::vector<uint64_t>& arguments) override {
    call(function, arguments);  // it cannot have moved
    return true;
  }
  Registers main_thread() override { return target_.thread(subject().pid).registers; }
  void write(Address address, std::string_view bytes) override {
    target_.debugger().write_memory(address, bytes);
  }

 private:
  DebuggerTarget& target_;
};

}  // namespace biopsy
