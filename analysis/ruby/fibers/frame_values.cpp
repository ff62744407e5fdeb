#include "ruby/fibers/frame_values.h"

#include <algorithm>

#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {

bool may_be_compiled_code(const Mapping& mapping) {
  const std::string_view path = mapping.path;
  return mapping.executable && (path.empty() || path.starts_with("[anon") ||
                                path.find("_ruby_mjit") != std::string_view::npos);
}

// YJIT and MJIT write a frame's variables back before it calls. ZJIT need not.
FrameValueReader::FrameValueReader(const Target& target, const Memory& stopped,
                                   const Interpreter& ruby, const VmRoots& roots,
                                   const Modules& modules)
    : target_(target), reader_(stopped, ruby, roots) {
  reader_.prove();
  if (std::ranges::any_of(modules.mappings(), may_be_compiled_code)) compiled_frames_ = 1;
  const auto zjit = ruby.find("rb_zjit_entry");
  if (zjit && target.try_read<uint64_t>(*zjit).value_or(0) != 0) compiled_frames_ = SIZE_MAX;
}

NamedValue FrameValueReader::print(const Variable& variable) {
  if (variable.value == Locals::kBlockWithoutProc) return {variable.name, "#<Proc>"};
  const auto [known, is_new] = printed_.try_emplace(variable.value);
  if (is_new) known->second = printer_.named("", variable.value);
  return {variable.name, known->second.value, known->second.address};
}

// Of its innermost frames, since the stop.
size_t FrameValueReader::count_returned(const SampledFiber& fiber) const {
  if (target_.stands_still()) return 0;
  const CachedMemory memory(target_);
  const SampledFiber now = sample_fiber(Objects(memory, reader_.roots().layout), fiber.address);
  const auto is_same = [](const SampledFrame& a, const SampledFrame& b) {
    return a.iseq == b.iseq && a.method == b.method && a.self == b.self;
  };
  return fiber.frames.rend() - std::mismatch(fiber.frames.rbegin(), fiber.frames.rend(),
                                             now.frames.rbegin(), now.frames.rend(), is_same)
                                   .first;
}

// The variables are those of the stop, and the objects in them are read afterwards. Those of a
// frame that has returned may have been collected by then.
std::vector<FrameValues> FrameValueReader::read(const SampledFiber& fiber,
                                                const std::vector<size_t>& indexes) {
  constexpr Duration kLongest = std::chrono::seconds(10);
  has_run_out_ = has_run_out_ || Clock::now() - start_ > kLongest;
  if (has_run_out_) return {};
  std::vector<FrameValues> all;
  for (const size_t index : indexes) {
    const SampledFrame& frame = fiber.frames[index];
    FrameValues& values = all.emplace_back(FrameValues{.receiver = print({"self", frame.self})});
    if (!frame.iseq) continue;
    try {
      for (const Variable& each : locals_.visible(frame.iseq, frame.environment, fiber.frames)) {
        values.locals.push_back(print(each));
      }
    } catch (const UnreadableMemory&) {
      values.locals = {{"?", "#<unreadable>"}};
    }
  }
  const size_t returned = count_returned(fiber);
  for (size_t at = 0; at < all.size(); ++at) {
    for (NamedValue& each : all[at].locals) {
      each.may_be_stale =
          indexes[at] < compiled_frames_ || (indexes[at] < returned && each.address);
    }
  }
  return all;
}

}  // namespace biopsy::ruby
