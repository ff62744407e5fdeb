#include "ruby/heap/listing/graph_filler.h"

#include <fmt/core.h>

#include <algorithm>

#include "ruby/values/literals.h"

namespace biopsy::ruby {
namespace {

// By type, as a dump spells them.
constexpr std::string_view kTags[] = {
    "NONE",    "OBJECT",  "CLASS",  "MODULE", "FLOAT",  "STRING", "REGEXP",  "ARRAY",
    "HASH",    "STRUCT",  "BIGNUM", "FILE",   "DATA",   "MATCH",  "COMPLEX", "RATIONAL",
    "UNKNOWN", "NIL",     "TRUE",   "FALSE",  "SYMBOL", "FIXNUM", "UNDEF",   "UNKNOWN",
    "UNKNOWN", "UNKNOWN", "IMEMO",  "NODE",   "ICLASS", "ZOMBIE", "MOVED",   "UNKNOWN"};

}  // namespace

GraphFiller::GraphFiller(HeapView& view, const HeapColumns& columns,
                         ReferenceNames::Missing missing, Monitor& monitor)
    : view_(view),
      columns_(columns),
      reader_("the heap of " + view.target().name(), columns, monitor),
      names_(
          view, [this](std::string_view name) { return reader_.edge_name(name); }, missing) {
  for (const auto& [name, value] : global_roots(view)) add_root(name, value, false);
}

void GraphFiller::add_object(const Listed& object, std::string_view text,
                             std::span<const uint64_t> words) {
  const uint64_t type = object.flags & slots::kTypeMask;
  names_.decode(object, words);
  dump_format::Record& record = record_;
  record.tag = kTags[type];
  record.address = Address(object.address);
  record.class_address = Address(type == slots::kImemo ? 0 : object.klass);
  record.bytes = object.bytes;
  record.reference_count = static_cast<uint32_t>(names_.targets.size());
  record.text = text;
  record.length = object.length;
  record.is_singleton = false;
  try {
    describe(object, record);
  } catch (const UnreadableMemory&) {
    record.text = {};  // garbage may lead to what has been freed
  }
  reader_.add_object(record, names_.targets, names_.notes);
}

void GraphFiller::describe(const Listed& object, dump_format::Record& record) {
  constexpr int64_t kNameOfSymbol = 24;
  ValueReader& values = view_.values();
  const Address address(object.address);
  const uint32_t wanted = columns_.labels ? columns_.text_bytes : 0;
  switch (static_cast<ValueType>(object.flags & kValueTypeMask)) {
    case ValueType::kString:
      if (object.length != kNoLength && record.text.size() < std::min(object.length, wanted)) {
        record.text = text_ = values.string(address, wanted).bytes;
      }
      break;
    case ValueType::kSymbol: {
      ValueReader::Text name =
          values.string(view_.objects().pointer(address, kNameOfSymbol), wanted);
      record.length = std::min<uint64_t>(name.length, kNoLength);
      record.text = text_ = std::move(name.bytes);
      break;
    }
    case ValueType::kFloat:
      if (wanted > 0) record.text = text_ = float_literal(values.float_of(address).value_or(0));
      break;
    case ValueType::kClass:
    case ValueType::kModule:
      if (object.klass == 0) break;  // Ruby hides it
      record.is_singleton = (object.flags & kValueTypeMask) == uint64_t{2} &&
                            (object.flags & view_.layout().singleton_flag) != 0;
      record.text = text_ =
          values.names().path_of_class(record.is_singleton ? values.real_class(address) : address);
      break;
    case ValueType::kImemo:
      record.text = view_.imemo_name(object.flags);
      break;
    case ValueType::kData:
      record.text = view_.data_type(address, object.flags, object.data_type).name;
      if (record.text == "proc" && columns_.labels) {
        if (const std::string& place = names_.place_of_block(address); !place.empty()) {
          record.text = place;
        }
      }
      break;
    default:
      break;
  }
}

// Ruby's own punctuation variables, such as $", are known by their longer names.
std::vector<Variable> global_roots(HeapView& view) try {
  std::vector<Variable> all = view.values().globals();
  std::erase_if(all, [&](const Variable& each) {
    return each.name.empty() || !is_identifier(std::string_view(each.name).substr(1)) ||
           view.objects().type_of(each.value) == ValueType::kNone;
  });
  std::ranges::sort(all, {}, &Variable::name);
  return all;
} catch (const UnreadableMemory&) {
  return {};
}

}  // namespace biopsy::ruby
