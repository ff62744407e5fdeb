#include "ruby/heap/estimate/plain_objects.h"

#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

using slots::kBody;
using slots::user_flag;

constexpr uint64_t kMostBytes = uint64_t{1} << 40;
constexpr uint64_t kSharedString = 32, kSharedArray = 24;  // where each has what it shares

uint32_t as_length(uint64_t count) {
  return std::min<uint64_t>(count, UINT32_MAX - 1);
}

PlainObject measure_string(HeapView& view, uint64_t string, uint64_t flags) {
  constexpr uint64_t kIsStatic = user_flag(18);
  const slots::Format& format = view.format();
  if (format.string_is_shared(flags)) return {};
  const slots::Bytes text = slots::bytes_of_string(format, string, flags, view);
  if (!format.string_is_outside(flags) || (flags & kIsStatic) != 0) {
    return {.length = as_length(text.count)};
  }
  return {view(string + kSharedString) + 1, Address(text.start), as_length(text.count)};
}

PlainObject measure_array(HeapView& view, uint64_t array, uint64_t flags) {
  const slots::Run items = slots::items_of_array(view.format(), array, flags, view);
  if (slots::is_inside(flags) || view.format().array_is_shared(flags)) {
    return {.length = as_length(items.count)};
  }
  // One that others share has their count in place of its room.
  const bool is_root = (flags & user_flag(view.format().has_shapes ? 12 : 5)) != 0;
  return {8 * (is_root ? items.count : view(array + kSharedArray)), Address(items.start),
          as_length(items.count)};
}

PlainObject measure_hash(HeapView& view, uint64_t hash, uint64_t flags) {
  constexpr uint64_t kPairsBytes = 128;
  const slots::Format& format = view.format();
  const uint64_t storage = slots::storage_of_hash(format, hash, view);
  PlainObject plain;
  if (slots::has_table(flags)) {
    plain = measure_table(view, storage);
    if (format.hash_is_inside) plain.outside_bytes -= kTableBytes;
  } else if (!format.hash_is_inside && storage != 0) {
    plain = {kPairsBytes, Address(storage)};
  }
  plain.length = as_length(slots::size_of_hash(format, hash, flags, view));
  return plain;
}

// Of a plain object, a Struct or an environment.
PlainObject measure_fields(HeapView& view, uint64_t object, uint64_t flags) {
  const slots::Format& format = view.format();
  const bool has_shape = format.has_shapes && format.has_fields(flags);
  const uint64_t room = has_shape ? view.values().field_counts(flags).room : 0;
  const slots::Run run = slots::values_of(format, object, flags, room, view);
  return run.start == object + kBody ? PlainObject()
                                     : PlainObject{8 * run.count, Address(run.start)};
}

std::optional<PlainObject> measure(HeapView& view, uint64_t object, uint64_t flags) {
  const slots::Format& format = view.format();
  if (format.has_fields(flags)) {
    return format.fields_are_a_table(flags) ? std::nullopt
                                            : std::optional(measure_fields(view, object, flags));
  }
  if (slots::is_imemo(flags, slots::kEnvironment)) return measure_fields(view, object, flags);
  switch (static_cast<ValueType>(flags & kValueTypeMask)) {
    case ValueType::kString:
      return measure_string(view, object, flags);
    case ValueType::kArray:
      return measure_array(view, object, flags);
    case ValueType::kHash:
      return measure_hash(view, object, flags);
    case ValueType::kStruct:
      return measure_fields(view, object, flags);
    case ValueType::kFloat:
      return PlainObject();
    default:
      return std::nullopt;
  }
}

}  // namespace

// Its first bytes are the powers of two of its entries, its bins and the width of a bin.
PlainObject measure_table(HeapView& view, uint64_t table) {
  constexpr uint64_t kPowers = 32;
  const uint64_t powers = view(table);
  const uint64_t bins = uint64_t{1} << ((powers >> 8) + (powers >> 16)) % kPowers;
  return {kTableBytes + (uint64_t{24} << powers % kPowers) + (view(table + 24) == 0 ? 0 : bins),
          Address(view(table + 48))};
}

std::optional<PlainObject> measure_plain(HeapView& view, Address object, uint64_t flags) {
  std::optional<PlainObject> plain = measure(view, object.value(), flags);
  if (plain && plain->outside_bytes > kMostBytes) throw UnreadableMemory(object);
  return plain;
}

void append_plain_references(HeapView& view, Address object, uint64_t flags,
                             std::vector<uint64_t>& words) {
  const slots::Format& format = view.format();
  const uint64_t at = object.value();
  const auto add = [&](uint64_t value) {
    if (may_be_pointer(value)) words.push_back(value);
  };
  const uint64_t type = flags & slots::kTypeMask;
  if (type == slots::kString) {
    if (format.string_is_shared(flags)) add(view(at + kSharedString));
    return;
  }
  if (type == slots::kArray) {
    if (format.array_is_shared(flags)) return add(view(at + kSharedArray));
    const slots::Run items = slots::items_of_array(format, at, flags, view);
    if (items.count > kMostBytes / 8) throw UnreadableMemory(object);
    for (uint64_t index = 0; index < items.count; ++index) add(view(items.start + 8 * index));
    return;
  }
  view.append_values(object, flags, words);
  if (type == slots::kHash) add(view(at + (format.hash_is_inside ? kBody : kBody + 8)));  // default
  if (type == slots::kImemo) add(view(at + 8));  // its code, or its owner
  if (slots::is_imemo(flags, slots::kEnvironment)) {
    const uint64_t scope = view(at + kBody);
    if ((view(scope) & kIsOutermostScope) == 0) add(view((view(scope - 8) & ~3ULL) + 8));
  }
}

}  // namespace biopsy::ruby
