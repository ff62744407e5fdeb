#include "ruby/values/locals.h"

#include <algorithm>

#include "ruby/values/literals.h"
#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

constexpr uint32_t kMostLocals = 4096;
constexpr uint8_t kHasRequiredParameter = 1;
constexpr uint8_t kHasBlockParameter = 1 << 6;

// The variables end before an environment's three words, of which the last is at its address.
Address place_of(Address environment, size_t index, size_t count) {
  return environment - (count + 2 - index) * 8;
}

}  // namespace

const std::vector<std::string>& Locals::names_in(Address iseq) {
  if (const auto known = names_.find(iseq); known != names_.end()) return known->second;
  const Layout& at = objects_.layout();
  if (!objects_.is_code(iseq) || at.body_locals == kAbsent) throw UnreadableMemory(iseq);
  const Address body = objects_.pointer(iseq, at.iseq_body);
  const auto count = objects_.number<uint32_t>(body, at.body_local_count);
  if (count > kMostLocals) throw UnreadableMemory(body);
  std::vector<std::string> names;
  const Address ids = objects_.pointer(body, at.body_locals);
  for (uint64_t index = 0; index < count; ++index) {
    const std::string& name = reader_.id_name(objects_.number(ids + index * 8, 0));
    names.push_back(is_identifier(name) ? name : "");  // the others are Ruby's own
  }
  return names_[iseq] = std::move(names);
}

Address Locals::block_given(Address environment) const {
  const Address handler = objects_.pointer(environment - 8, 0);
  if (!handler) return reader_.nil();
  return objects_.data_name(handler) == "proc" ? handler : kBlockWithoutProc;
}

std::vector<Variable> Locals::own(Address iseq, Address environment) {
  const Layout& at = objects_.layout();
  const std::vector<std::string>& names = names_in(iseq);
  const Address body = objects_.pointer(iseq, at.iseq_body);
  const bool is_block_unread =
      (objects_.number<uint8_t>(body, at.body_parameter_flags) & kHasBlockParameter) != 0 &&
      (objects_.number(environment, 0) & (kIsOutermostScope | kHasMadeBlockParameter)) ==
          kIsOutermostScope;
  const size_t block =
      is_block_unread ? objects_.number<uint32_t>(body, at.body_block_parameter) : SIZE_MAX;
  std::vector<Variable> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) continue;
    found.push_back(
        {names[index], index == block
                           ? block_given(environment)
                           : objects_.pointer(place_of(environment, index, names.size()), 0)});
  }
  return found;
}

std::optional<Variable> Locals::first_parameter(Address iseq, Address environment) {
  const Layout& at = objects_.layout();
  const std::vector<std::string>& names = names_in(iseq);
  const auto flags =
      objects_.number<uint8_t>(objects_.pointer(iseq, at.iseq_body), at.body_parameter_flags);
  if (names.empty() || (flags & kHasRequiredParameter) == 0) return std::nullopt;
  return Variable{names[0], objects_.pointer(place_of(environment, 0, names.size()), 0)};
}

std::vector<Variable> Locals::visible(Address iseq, Address environment,
                                      std::span<const SampledFrame> frames) {
  std::vector<Variable> found;
  for (int depth = 0; depth < kDeepestBlock; ++depth) {
    const uint64_t flags = objects_.number(environment, 0);
    if ((flags & kIsInHeap) != 0) {
      iseq = objects_.pointer(objects_.pointer(environment, 8), 8);  // its object knows its code
    } else if (depth > 0) {
      const auto frame = std::ranges::find(frames, environment, &SampledFrame::environment);
      iseq = frame != frames.end() ? frame->iseq : Address();
    }
    if (iseq && (flags & kIsCFrame) == 0) {
      for (Variable& each : own(iseq, environment)) {
        if (!find_variable(found, each.name)) found.push_back(std::move(each));
      }
    }
    if ((flags & kIsOutermostScope) != 0) break;
    environment = Address(objects_.number(environment - 8, 0) & ~3ULL);
  }
  return found;
}

// Both start with a receiver and an environment.
std::vector<Variable> Locals::captured_by(Address block) {
  const Address data = objects_.data(block);
  if (objects_.number<uint32_t>(data, objects_.layout().block_type) != 0) return {};
  return visible({}, objects_.pointer(data, 8), {});
}

}  // namespace biopsy::ruby
