#pragma once

#include <functional>
#include <mutex>

#include "attach/guardian/client.h"
#include "target/copy.h"

namespace biopsy {

// A Copy that a guardian drives.
class GuardedCopy : public Copy {
 public:
  // A byte of the target's code, without any debugger's breakpoint.
  using CodeReader = std::function<std::string(Address)>;

  // `turn` is from wait_for_turn().
  GuardedCopy(const std::string& executable, Descriptor turn, CodeReader read_code,
              Monitor& monitor);

  // With a MakeCopy or an AdoptCopy.
  void begin(const auto& request) { adopt(ask(request)); }

  size_t read_some(Address address, std::span<std::byte> into) const override;
  Duration pause() const override { return pause_; }
  const std::vector<Thread>& threads() const override { return threads_; }
  uint64_t anonymous_bytes() const override;
  Address allocate(size_t bytes) override;
  void write(Address address, std::string_view bytes) override;
  uint64_t call(int thread, Address function, const std::vector<uint64_t>& arguments) override;
  Progress run() override;
  void interrupt(int thread) override;
  Address place_code(std::string_view code) override;
  Address bind(Address function, const std::vector<Operand>& arguments) override;
  std::string redirect(Address function, Address replacement) override;
  int open_output(Sink& sink) override;

 private:
  template <typename Asked>
  typename Asked::Answer ask(const Asked& request) {
    return guardian_.request(request, monitor_, std::bind_front(&GuardedCopy::on_event, this));
  }
  std::optional<guardian::Message> on_event(guardian::Message& event);
  void adopt(guardian::CopyMade made);
  Address map(uint64_t bytes, uint64_t protection);

  Descriptor turn_;  // released after the guardian has cleaned up
  mutable guardian::Client guardian_;
  mutable std::mutex explaining_;
  CodeReader read_code_;
  Monitor& monitor_;
  Sink* output_ = nullptr;
  bool is_taking_output_ = false;
  Duration pause_{};
  int pid_ = 0;
  Descriptor memory_;
  std::vector<Thread> threads_;
};

}  // namespace biopsy
