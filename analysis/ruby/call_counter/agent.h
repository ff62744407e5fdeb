#pragma once

#include <optional>
#include <vector>

#include "profile/profiler.h"
#include "ruby/call_counter/shared.h"
#include "ruby/injection/resident_script.h"
#include "ruby/vm/interpreter.h"
#include "ruby/vm/layout.h"
#include "target/target.h"

namespace biopsy::ruby::exact {

// Throws an Error for a Ruby that is not yet whole.
void require_started(const Target& target);

// One run of the agent in a target. Left alone, it ends within kLease.
class Agent {
 public:
  // Installs it, unless an earlier run has, and starts it.
  Agent(Target& target, const Interpreter& ruby, const Layout& layout,
        const ProfileOptions& options, Reach reach, Monitor& monitor);
  Agent(const Agent&) = delete;
  ~Agent();

  bool found_jit() const { return found_jit_; }
  bool can_restore() const { return can_restore_; }
  Duration pause() const { return pause_; }

  // Nothing once the run's data is gone: the process has ended, or the lease ran out.
  std::optional<Header> header() const;

  // Entries `first` up to `end` of the table at this offset of the Arena.
  template <typename Entry>
  std::vector<Entry> read(size_t table, size_t first, size_t end) const {
    std::vector<Entry> entries(end > first ? end - first : 0);
    target_.read_exactly(arena_ + table + first * sizeof(Entry),
                         std::as_writable_bytes(std::span(entries)));
    return entries;
  }

  // The target's clock.
  uint64_t now() const;

  // These take no stop. After stop() nothing is recorded, and the data stays for as long as the
  // lease is renewed. The first event after that removes the hooks.
  void renew_lease();
  void stop();

  // Has the agent take the hooks out, put the instructions back and unmap its data.
  void end() noexcept;

 private:
  Setup setup() const;
  void ask_to_tidy_up(Injector& injector, Monitor& monitor);
  void write_header(size_t offset, uint64_t word) const;

  Target& target_;
  Reach reach_;
  Duration clock_offset_;
  Descriptor memory_;
  Duration pause_{};
  std::optional<ResidentScript> script_;
  Address control_;
  Address arena_;
  uint64_t run_ = 0;
  Clock::time_point renewed_at_;
  bool found_jit_ = false;
  bool can_restore_ = false;
  bool has_ended_ = false;
};

}  // namespace biopsy::ruby::exact
