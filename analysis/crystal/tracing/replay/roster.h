#pragma once

#include <array>
#include <unordered_map>

#include "crystal/tracing/replay/event.h"
#include "crystal/tracing/replay/text_key.h"
#include "fibers/cpu_time/meter.h"

namespace biopsy::crystal {

// Which fiber is at each address of a trace, and which of the meter's it is.
class FiberRoster {
 public:
  static constexpr Duration kNever = Duration::max();

  // From this many on, a new fiber at an old address no longer gets a row of its own.
  static constexpr size_t kMostRows = 100'000;

  struct Fiber {
    uint64_t address = 0;
    std::optional<UsageMeter::Index> row;
    bool is_named = false;
    bool is_name_exact = false;
    bool is_scheduler = false;  // its time is idle time
    bool is_shared = false;     // its row is that of several fibers with different names
    bool is_enqueued = false;
    uint32_t ready_in = 0;  // the stretch between gaps in which `ready_at` holds
    Duration ready_at = kNever;
    Duration resumed_at{};
    TextKey<16> name_key;
    std::string name;
  };

  explicit FiberRoster(UsageMeter& meter) : meter_(meter) {}

  // The fiber that is not running now. Another name than before shows a new one.
  Fiber& identify(const TracedFiber& traced) {
    Fiber& fiber = at(traced.address);
    if (!has_name(fiber, traced)) meet(fiber, traced);
    return fiber;
  }

  // A running fiber is the same under any name.
  void rename(Fiber& fiber, const TracedFiber& traced) {
    if (!has_name(fiber, traced)) set_name(fiber, traced);
  }

  void spawn(const TracedFiber& traced);
  void set_spawn_site(uint64_t address, Frame site);

  UsageMeter::Index row(Fiber& fiber) { return fiber.row ? *fiber.row : add_row(fiber); }

  std::unordered_map<uint64_t, Fiber>& fibers() { return fibers_; }
  bool has_merged() const { return has_merged_; }

 private:
  static constexpr int kRecentBits = 12;

  static bool has_name(const Fiber& fiber, const TracedFiber& traced) {
    if (!traced.is_name_exact) return fiber.is_named;
    return fiber.is_name_exact && fiber.name_key.size() == traced.name.size() &&
           fiber.name_key.is_at(traced.name.data()) &&
           (fiber.name_key.is_whole() || fiber.name == traced.name);
  }

  Fiber& at(uint64_t address) {
    Fiber*& recent = recent_[address * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
    if (recent == nullptr || recent->address != address) {
      recent = &fibers_[address];
      recent->address = address;
    }
    return *recent;
  }

  void meet(Fiber& fiber, const TracedFiber& traced);
  void replace(Fiber& fiber, const TracedFiber& traced);
  void set_name(Fiber& fiber, const TracedFiber& traced);
  void label_row(const Fiber& fiber);
  UsageMeter::Index add_row(Fiber& fiber);

  UsageMeter& meter_;
  std::unordered_map<uint64_t, Fiber> fibers_;
  std::array<Fiber*, size_t{1} << kRecentBits> recent_{};
  std::unordered_map<uint64_t, Frame> sites_;  // of fibers that have no row yet
  bool has_merged_ = false;
};

// A name that runs on into the fields of its line, without what looks like those.
std::string_view guess_name(std::string_view text);

}  // namespace biopsy::crystal
