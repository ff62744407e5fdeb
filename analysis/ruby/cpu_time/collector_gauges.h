#pragma once

#include <cstdint>
#include <optional>

#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// What the collector counts for itself, read while the process runs. Each may be unknown.
class CollectorGauges {
 public:
  // Throws an Error while Ruby is still starting.
  explicit CollectorGauges(const Target& target);
  CollectorGauges(const CollectorGauges&) = delete;

  std::optional<uint64_t> collections() const;  // GC.count
  std::optional<Duration> time() const;         // GC.total_time, which came with 3.1
  std::optional<uint64_t> heap_bytes() const;   // of the pages that hold the objects' slots

 private:
  std::optional<Duration> stopwatch_at(uint64_t offset) const;

  const Target& target_;
  Interpreter ruby_;
  Modules modules_;
  VmRoots roots_;
  Address count_;
};

}  // namespace biopsy::ruby
