#include "crystal/tracing/replay/roster.h"

#include <utility>

namespace biopsy::crystal {
namespace {

// An execution context calls its loops "DEFAULT-0:loop" and so on.
bool is_scheduler_name(std::string_view name) {
  constexpr std::string_view kLoop = ":loop";
  if (!name.ends_with(kLoop)) return name == "worker-loop" || name == "Worker Loop";
  name.remove_suffix(kLoop.size());
  const size_t dash = name.find_last_not_of("0123456789");
  return dash != std::string_view::npos && dash + 1 < name.size() && name[dash] == '-';
}

}  // namespace

std::string_view guess_name(std::string_view text) {
  const size_t sign = text.find('=');
  return sign == std::string_view::npos ? text : text.substr(0, text.rfind(' ', sign));
}

void FiberRoster::spawn(const TracedFiber& traced) {
  sites_.erase(traced.address);
  replace(at(traced.address), traced);
}

void FiberRoster::set_spawn_site(uint64_t address, Frame site) {
  const Fiber& fiber = at(address);
  if (!fiber.row) {
    sites_[address] = std::move(site);
  } else if (!fiber.is_shared) {
    meter_.usage().fibers[*fiber.row].spawned_at = std::move(site);
  }
}

void FiberRoster::meet(Fiber& fiber, const TracedFiber& traced) {
  if (fiber.is_name_exact) {
    replace(fiber, traced);
  } else {
    set_name(fiber, traced);
  }
}

void FiberRoster::replace(Fiber& fiber, const TracedFiber& traced) {
  Fiber next{.address = fiber.address};
  if (fiber.row && meter_.usage().fibers.size() >= kMostRows) {
    has_merged_ = true;
    next.is_shared = fiber.is_shared || fiber.name != traced.name;
    if (next.is_shared == fiber.is_shared) {
      next.row = fiber.row;
      meter_.usage().fibers[*next.row].spawned_at.reset();
    }
  }
  if (!next.row) meter_.forget_fiber(Address(fiber.address));
  fiber = std::move(next);
  set_name(fiber, traced);
}

void FiberRoster::set_name(Fiber& fiber, const TracedFiber& traced) {
  fiber.name = traced.is_name_exact ? traced.name : guess_name(traced.name);
  fiber.name_key = TextKey<16>(fiber.name);
  fiber.is_named = true;
  fiber.is_name_exact = traced.is_name_exact;
  fiber.is_scheduler = fiber.is_scheduler || is_scheduler_name(fiber.name);
  if (fiber.row) label_row(fiber);
}

void FiberRoster::label_row(const Fiber& fiber) {
  std::optional<std::string>& label = meter_.usage().fibers[*fiber.row].name;
  if (fiber.is_shared) {
    label = "(several fibers)";
  } else if (fiber.name.empty() || fiber.name == "?") {
    label.reset();
  } else {
    label = fiber.name;
  }
}

UsageMeter::Index FiberRoster::add_row(Fiber& fiber) {
  fiber.row = meter_.fiber(Address(fiber.address));
  label_row(fiber);
  FiberUsage& usage = meter_.usage().fibers[*fiber.row];
  usage.runnable = Duration();
  if (auto site = sites_.extract(fiber.address)) usage.spawned_at = std::move(site.mapped());
  return *fiber.row;
}

}  // namespace biopsy::crystal
