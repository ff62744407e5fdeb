#include "crystal/heap/read_heap.h"

#include "crystal/gc/walk.h"
#include "crystal/strings.h"
#include "heap/hash.h"
#include "target/frozen_target.h"

namespace biopsy::crystal {
namespace {

void read_still(Target& still, GraphBuilder& builder, Monitor& monitor) {
  const Modules modules(still);
  const FiberSample sample = sample_fibers(still, require_layout(still, modules), monitor);
  const gc::Blocks blocks(still, modules, monitor);
  const TypeId string = builder.add_type("String");
  const TypeId unknown = builder.add_type("unknown");
  std::optional<std::string> text;
  const auto describe = [&](ObjectFacts& object, std::span<const Address> words) {
    object.type = unknown;
    text = words.empty() ? read_string(still, object.address, object.bytes) : std::nullopt;
    if (!text) return;
    object.type = string;
    object.kind = ObjectKind::kString;
    object.length = text->size();
    object.text = *text;
    object.value_hash = hash_bytes(*text);
  };
  gc::walk_heap(still, blocks, gc::find_roots(modules, blocks.tables(), sample.threads, sample),
                describe, builder, monitor);
}

}  // namespace

HeapTotals read_heap(Target& target, const HeapOptions& /*options*/, GraphBuilder& builder,
                     Monitor& monitor) {
  if (!target.is_live()) {
    read_still(target, builder, monitor);
    return {};
  }
  const std::unique_ptr<Copy> copy = target.make_copy(monitor);
  FrozenTarget frozen(target, *copy);
  read_still(frozen, builder, monitor);
  return {.pause = copy->pause()};
}

}  // namespace biopsy::crystal
