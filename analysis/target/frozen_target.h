#pragma once

#include "target/copy.h"
#include "target/injector.h"

namespace biopsy {

// A copy or a capture, seen as a target that stands still, so that whatever reads a target can read
// it too. Files and mappings are the original's. All must outlive this.
class FrozenTarget : public Target {
 public:
  FrozenTarget(const Target& original, const Memory& memory, const std::vector<Thread>& threads)
      : original_(original), memory_(memory), threads_(threads) {}
  FrozenTarget(const Target& original, const Copy& copy)
      : FrozenTarget(original, copy, copy.threads()) {}

  // The target itself, inside its while_stopped().
  FrozenTarget(const Target& stopped, const std::vector<Thread>& threads)
      : FrozenTarget(stopped, stopped, threads) {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    return memory_.read_some(address, into);
  }

  std::string name() const override { return original_.name(); }
  Processor processor() const override { return original_.processor(); }
  bool is_live() const override { return false; }
  std::vector<Mapping> mappings() const override { return original_.mappings(); }
  Address entry_point() const override { return original_.entry_point(); }
  Descriptor open_mapped_file(const Mapping& mapping) const override {
    return original_.open_mapped_file(mapping);
  }
  Descriptor open_path(const std::string& path) const override { return original_.open_path(path); }

  Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) override {
    take_sample(threads_);
    return {};
  }

  bool let_run(Duration /*duration*/, Monitor& /*monitor*/) override { refuse(); }
  std::unique_ptr<Copy> make_copy(Monitor& /*monitor*/) override { refuse(); }
  Clearance check_intrusion(Intrusion /*intrusion*/) override { refuse(); }
  std::unique_ptr<Injector> open_injector(Monitor& /*monitor*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw Error("a frozen copy can only be read."); }

  const Target& original_;
  const Memory& memory_;
  const std::vector<Thread>& threads_;
};

}  // namespace biopsy
