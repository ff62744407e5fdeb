#pragma once

#include <string>

#include "target/target.h"

namespace biopsy {

// What every live process of this machine has in common, whoever traces it: memory and files.
class LocalProcess : public Target {
 public:
  // Throws an Error that names the cause if the process is out of our reach.
  explicit LocalProcess(int pid);

  int pid() const { return pid_; }

  size_t read_some(Address address, std::span<std::byte> into) const override;
  std::string name() const override;
  std::vector<Mapping> mappings() const override;
  Address entry_point() const override;
  Descriptor open_mapped_file(const Mapping& mapping) const override;
  Descriptor open_path(const std::string& path) const override;

  // Waits until no other run of biopsy has a copy of this process, and keeps the others waiting
  // for as long as the result is open.
  Descriptor wait_for_turn(Monitor& monitor) const;

 private:
  int pid_;
};

}  // namespace biopsy
