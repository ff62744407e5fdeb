#include "ruby/heap/listing/heap_view.h"

#include <algorithm>

namespace biopsy::ruby {
namespace {

using slots::user_flag;

slots::Format format_of(ValueReader& values) {
  const Interpreter& ruby = values.ruby();
  const Layout& at = values.roots().layout;
  const auto is_set = [](uint64_t flag) { return slots::FlagTest{flag, flag}; };
  const uint64_t shared = user_flag(ruby.is_at_least(3, 4) ? 0 : 2);
  slots::Format format{
      .nil = values.nil().value(),
      .unset = values.unset().value(),
      .string_is_shared = is_set(shared | at.string_heap_flag),
      .string_is_outside = is_set(at.string_heap_flag),
      .string_length = at.string_length,
      .string_embedded_length = at.string_embedded_length,
      .string_pointer = at.string_pointer,
      .string_embedded = at.string_embedded,
      .array_is_shared = is_set(shared),
      .array_length_mask = static_cast<uint64_t>(at.array_embedded_length_mask),
      .fields_are_outside = at.object_heap_flag != kAbsent ? is_set(at.object_heap_flag)
                                                           : slots::FlagTest{user_flag(1), 0},
      .has_shapes = at.shape_bytes != kAbsent,
      .hash_is_inside = ruby.is_at_least(3, 3),
      .struct_length_bits = ruby.is_at_least(3, 3) ? 7 : 2,
      .fields_kind = at.class_fields != kAbsent ? static_cast<uint64_t>(values.fields_kind())
                                                : slots::kNoKind};
  if (at.complex_shape_flag != kAbsent) {
    format.fields_are_a_table = is_set(static_cast<uint64_t>(at.complex_shape_flag) << 32);
  } else if (format.has_shapes) {
    format.fields_are_a_table = {uint64_t{UINT32_MAX} << 32,
                                 uint64_t{values.complex_shape()} << 32};
  }
  return format;
}

}  // namespace

HeapView::HeapView(const Target& target, const Interpreter& ruby, const std::string& symbols_file)
    : target_(target),
      modules_(target, target.recent_mappings(), symbols_file),
      roots_(find_vm_roots(target, ruby, modules_)),
      memory_(target),
      values_(memory_, ruby, roots_) {
  values_.prove();
  format_ = format_of(values_);
}

void HeapView::append_values(Address object, uint64_t flags, std::vector<uint64_t>& words) {
  constexpr uint64_t kMostValues = uint64_t{1} << 31;
  const bool has_shape =
      format_.has_shapes && format_.has_fields(flags) && !format_.fields_are_a_table(flags);
  const slots::Run run = slots::values_of(format_, object.value(), flags,
                                          has_shape ? values_.field_counts(flags).used : 0, *this);
  if (run.count > kMostValues) throw UnreadableMemory(object);
  for (slots::Cursor cursor(format_, run, *this); cursor.advance();) {
    if (!may_be_pointer(cursor.value)) continue;
    words.push_back(cursor.value | cursor.tag << slots::kTagShift);
    if (cursor.tag == slots::kValueOfSymbol) words.push_back(cursor.key);
  }
}

std::string_view HeapView::imemo_name(uint64_t flags) const {
  constexpr std::string_view kFirst[] = {"env",  "cref", "svar", "throw_data", "ifunc",
                                         "memo", "ment", "iseq", "tmpbuf"};
  constexpr std::string_view kLast[] = {"fields", "constcache", "callcache", "callinfo"};
  constexpr uint64_t kLastBeforeFields = 13;
  const uint64_t kind = slots::user_bits(flags, 0, 4);
  if (kind < std::size(kFirst)) return kFirst[kind];
  const bool has_fields = format_.fields_kind != slots::kNoKind;
  const uint64_t from_end = (has_fields ? format_.fields_kind : kLastBeforeFields + 1) - kind;
  if (from_end < std::size(kLast)) return kLast[from_end];
  if (kind == std::size(kFirst)) return has_fields ? "cvar_entry" : "ast";
  return has_fields ? "unknown" : "parser_strterm";
}

const HeapView::DataType& HeapView::data_type(Address object, uint64_t flags, uint64_t type_word) {
  static const DataType kMarked{.has_references = true};
  static const DataType kUnmarked;
  constexpr uint64_t kIsTyped = 1 << 6;  // from Ruby 4.0 on
  constexpr size_t kLongestName = 256;
  const bool has_word = layout().data_typed_flag != kAbsent;
  if (!has_word && (flags & kIsTyped) == 0) {
    return objects().number(object, slots::kBody) != 0 ? kMarked : kUnmarked;
  }
  if (const auto known = data_types_.find(type_word & ~1ULL); known != data_types_.end()) {
    return known->second;
  }
  if (has_word && objects().number(object, layout().data_typed_flag) - 1 > 2) {
    return type_word != 0 ? kMarked : kUnmarked;
  }
  struct Type {
    Address name, mark, free, size;
  };
  const auto type = memory_.read<Type>(Address(type_word & ~1ULL));
  return data_types_[type_word & ~1ULL] = {memory_.read_c_string(type.name, kLongestName),
                                           static_cast<bool>(type.mark),
                                           static_cast<bool>(type.size)};
}

bool HeapView::has_outside_variables(uint64_t flags) const {
  constexpr uint64_t kHasThem = 1 << 10;
  constexpr uint64_t kShapeIndexMask = (1 << 19) - 1;
  const auto type = static_cast<ValueType>(flags & kValueTypeMask);
  if (type == ValueType::kObject || type == ValueType::kClass || type == ValueType::kModule ||
      type == ValueType::kImemo || type == ValueType::kIncludedModule) {
    return false;
  }
  return (format_.fields_kind == slots::kNoKind ? flags & kHasThem
                                                : flags >> 32 & kShapeIndexMask) != 0;
}

Address HeapView::outside_variables(Address object, uint64_t flags) {
  if (!has_outside_variables(flags)) return {};
  if (!outside_variables_) outside_variables_ = find_outside_variables();
  const auto entry = std::ranges::lower_bound(*outside_variables_, object, {}, &Entry::key);
  if (entry != outside_variables_->end() && entry->key == object) return entry->value;
  if (format_.fields_kind == slots::kNoKind) return {};

  // Where it has room, the object itself points at them.
  const slots::Run members = slots::values_of(format_, object.value(), flags, 0, *this);
  const bool is_inside = members.start == object.value() + slots::kBody;
  for (const uint64_t word : {uint64_t{0}, is_inside ? members.count : 2}) {
    const Address fields = objects().pointer(object + slots::kBody + word * 8, 0);
    if (objects().is_imemo(fields, values_.fields_kind()) &&
        objects().pointer(fields, 8) == object) {
      return fields;
    }
  }
  return {};
}

// The table is the largest among the library's variables whose keys all say that they are in it.
std::vector<Entry> HeapView::find_outside_variables() {
  constexpr uint64_t kTried = 32;
  const auto is_in_it = [&](const Entry& entry) {
    return objects().type_of(entry.key) != ValueType::kNone &&
           has_outside_variables(objects().number(entry.key, 0)) &&
           may_be_pointer(entry.value.value());
  };
  std::vector<Entry> best;
  for (const uint64_t word : variables_of(memory_, *roots_.library)) try {
      if (!may_be_pointer(word) || !is_table(memory_, Address(word))) continue;
      const Entries first = read_table(memory_, Address(word), {kTried});
      if (first.count <= best.size() || !std::ranges::all_of(first.some, is_in_it)) continue;
      std::vector<Entry> all;
      const slots::Run run = slots::entries_of_table(word, *this);
      for (uint64_t entry = run.start; entry < run.start + run.count * 24; entry += 24) {
        if ((*this)(entry) != UINT64_MAX) all.push_back(memory_.read<Entry>(Address(entry + 8)));
      }
      best = std::move(all);
    } catch (const UnreadableMemory&) {
      continue;
    }
  std::ranges::sort(best, {}, &Entry::key);
  return best;
}

}  // namespace biopsy::ruby
