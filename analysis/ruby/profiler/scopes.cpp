#include "ruby/profiler/scopes.h"

#include <array>

#include "ruby/values/objects.h"
#include "ruby/vm/frame_flags.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {

void Scopes::start_epoch() {
  environments_.clear();
  methods_.clear();
  methods_by_code_.clear();
}

std::optional<Scopes::Scope> Scopes::at(Address environment) {
  last_read_.clear();
  Scope scope;
  for (int depth = 0; depth < kDeepestBlock; ++depth) {
    const std::optional<Environment> found = environment_at(environment);
    if (!found || (found->flags & 1) == 0) break;
    if (depth == 0) scope.flags = found->flags;
    if (!scope.method.entry) scope.method = method_at(Address(found->entry));
    if ((found->flags & kIsOutermostScope) != 0) {
      scope.block = found->outer_or_block;
      return scope;
    }
    environment = Address(found->outer_or_block & ~3ULL);
  }
  return std::nullopt;
}

Method Scopes::method_with(Address iseq) const {
  const auto found = methods_by_code_.find(iseq);
  return found != methods_by_code_.end() ? found->second : Method();
}

void Scopes::distrust_last() {
  for (const Address address : last_read_) {
    environments_.erase(address);
    methods_.erase(address);
  }
}

std::optional<Scopes::Environment> Scopes::environment_at(Address address) {
  if (copy_.contains(address)) {
    return Environment{copy_.word(address - 16), copy_.word(address - 8), copy_.word(address)};
  }
  if (const auto found = environments_.find(address); found != environments_.end()) {
    return found->second;
  }
  const auto read = memory_.try_read<Environment>(address - 16);
  if (read) {
    environments_[address] = *read;
    last_read_.push_back(address);
  }
  return read;
}

Method Scopes::method_at(Address entry) {
  if (!entry) return {};
  const auto [found, is_new] = methods_.try_emplace(entry);
  if (is_new) {
    found->second = read_method(entry);
    last_read_.push_back(entry);
    if (found->second.iseq) methods_by_code_[found->second.iseq] = found->second;
  }
  return found->second;
}

// A scope that has used $~ or $_ keeps those where its method was, and the method with them.
Method Scopes::read_method(Address entry) const try {
  constexpr uint64_t kDefinitionKindMask = 0xf;  // zero for Ruby code, which is the next word
  const CopiedMemory object(memory_, entry, at_.method_definition + 16);
  const Objects slot(object, at_);
  if (slot.is_imemo(entry, at_.imemo_special_variables)) {
    const Address inner = slot.pointer(entry, at_.special_variables_method);
    return Objects(memory_, at_).is_imemo(inner, at_.imemo_method) ? read_method(inner) : Method();
  }
  if (!slot.is_imemo(entry, at_.imemo_method)) return {};
  const auto [kind, code] =
      memory_.read<std::array<uint64_t, 2>>(slot.pointer(entry, at_.method_definition));
  return {.entry = entry,
          .called_as = slot.number(entry, at_.method_definition + 8),
          .iseq = Address((kind & kDefinitionKindMask) == 0 ? code : 0)};
} catch (const UnreadableMemory&) {
  return {};
}

}  // namespace biopsy::ruby
