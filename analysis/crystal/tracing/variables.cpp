#include "crystal/tracing/variables.h"

#include <algorithm>

#include "crystal/arch/machine.h"

namespace biopsy::crystal {
namespace {

constexpr uint64_t kMostCodeBytes = 1 << 30;

bool code_holds(const Target& target, const Module& module,
                const std::function<bool(std::string_view, Address)>& test) {
  return std::ranges::any_of(module.segments(), [&](const Module::Segment& segment) {
    return segment.executable && segment.size <= kMostCodeBytes &&
           test(target.read_bytes(segment.start, segment.size), segment.start);
  });
}

// Of a stripped --release build only the handle is exported. The compiler puts the sections just
// before it, which is believed only if the code agrees.
std::optional<Address> find_sections(const Target& target, const Module& module, Address handle) {
  if (const auto named = module.find_symbol("Crystal::Tracing::sections")) return named;
  const Address word = handle - sizeof(uint32_t);
  const bool agrees = code_holds(target, module, [&](std::string_view code, Address start) {
    return machine_of(target.processor()).treats_as_sections(code, start, word);
  });
  return agrees ? std::optional(word) : std::nullopt;
}

}  // namespace

TracingVariables find_tracing_variables(const Target& target, const Modules& modules) {
  const Module* module = modules.executable();
  if (module == nullptr || module->loaded_file() == nullptr) {
    return {.why_not = "Its executable cannot be read."};
  }
  const auto handle = module->find_symbol("Crystal::Tracing::handle");
  const auto sections = handle ? find_sections(target, *module, *handle) : std::nullopt;
  if (handle && sections) return {.places = TraceRelay::Places{*sections, *handle}};

  const auto strings = module->loaded_file()->section_named(".rodata");
  if (handle || (strings && strings->bytes.find("CRYSTAL_TRACE_FILE") != std::string_view::npos)) {
    return {.why_not =
                "It was built with -Dtracing, but stripped of the symbols that show where "
                "the switch is. Keep them, or link it dynamically."};
  }
  return {.why_not =
              "It was built without -Dtracing. `tracing record` works all the same, by sampling."};
}

}  // namespace biopsy::crystal
