#include "ruby/heap/dump_labeller.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/io/json_writer.h"
#include "ruby/heap/listing/graph_filler.h"

namespace biopsy::ruby {
namespace {

// A large Array's line has many megabytes, which a container may not have to spare.
bool is_too_long(std::string_view line) {
  const std::string_view start = line.substr(0, 64);
  const bool is_collection = start.find("ARRAY") != start.npos || start.find("HASH") != start.npos;
  return line.size() > (is_collection ? 64 << 10 : 1 << 20);
}

bool take(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

// Up to its closing quote.
Address take_address(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find('"'));
  text.remove_prefix(std::min(text.size(), digits.size() + 1));
  return parse_address(digits).value_or(Address());
}

// `rest` starts with the type.
bool may_have_names(std::string_view rest) {
  if (rest.starts_with("IMEMO")) {
    const std::string_view start = rest.substr(0, 128);
    return start.find(R"(:"env")") != start.npos || start.find(R"(:"fields")") != start.npos;
  }
  return !rest.starts_with("STRING") && !rest.starts_with("SYMBOL") && !rest.starts_with("SHAPE");
}

}  // namespace

DumpLabeller::DumpLabeller(HeapView* view, Sink& out) : view_(view), out_(out) {
  if (view == nullptr) return;
  const auto number = [this](std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(std::string(name), quoted_.size());
    if (is_new) quoted_.push_back(json_quoted(name));
    return entry->second;
  };
  number("");
  names_.emplace(*view, number, ReferenceNames::Missing::kIgnored);
}

void DumpLabeller::write(std::string_view bytes) {
  if (view_ == nullptr) return out_.write(bytes);
  view_->memory().clear();
  for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
    if (unfinished_line_.empty()) {
      write_line(bytes.substr(0, end));
    } else {
      write_line(unfinished_line_ += bytes.substr(0, end));
      unfinished_line_.clear();
    }
  }
  unfinished_line_ += bytes;
  out_.write(labelled_);
  labelled_.clear();
  if (is_in_long_line_ || is_too_long(unfinished_line_)) {
    finish();
    is_in_long_line_ = true;
  }
}

void DumpLabeller::finish() {
  out_.write(std::exchange(unfinished_line_, {}));
}

// In a process that has run on, a variable may have a value that is newer than the dump.
void DumpLabeller::write_globals(std::string_view rubys_root) {
  for (const auto& [name, value] : global_roots(*view_)) {
    if (rubys_root.find(to_string(value) + '"') == rubys_root.npos) continue;
    labelled_ += fmt::format(R"({{"type":"ROOT", "root":{}, "references":["{}"]}})"
                             "\n",
                             json_quoted(name), to_string(value));
  }
}

void DumpLabeller::write_line(std::string_view line) {
  const bool is_whole = !std::exchange(is_in_long_line_, false) && line.ends_with('}');
  if (line.starts_with(R"({"type":"ROOT", "root":"global_tbl")")) write_globals(line);
  if (is_whole) line.remove_suffix(1);
  labelled_ += line;
  if (is_whole) add_keys(line);
  labelled_ += is_whole ? "}\n" : "\n";
}

// In a process that has run on, the slot may have a new tenant. So a name goes only to a reference
// that both the line and the object have.
void DumpLabeller::add_keys(std::string_view line) try {
  constexpr std::string_view kReferences = R"(, "references":[)";
  if (!take(line, R"({"address":")")) return;
  const Address address = take_address(line);
  if (!take(line, R"(, "type":")") || !may_have_names(line)) return;
  const size_t list = line.find(kReferences);
  if (list == line.npos) return;
  HeapView& view = *view_;
  const uint64_t at = address.value();
  Listed object{.address = at, .flags = view(at), .klass = view(at + 8)};
  const uint64_t type = object.flags & slots::kTypeMask;
  if (type == slots::kArray && !view.has_outside_variables(object.flags)) return;
  object.data_type = view(at + view.layout().data_type);

  values_.clear();
  words_.clear();
  view.append_values(address, object.flags, values_);
  size_t count = 0;
  auto value = values_.begin();
  for (line.remove_prefix(list + kReferences.size()); take(line, "\""); take(line, ", "), ++count) {
    const uint64_t target = take_address(line).value();
    const auto step = [&] { return *value >> slots::kTagShift == slots::kValueOfSymbol ? 2 : 1; };
    // A line leaves out any reference to the object's class.
    while (value != values_.end() && (*value & slots::kAddressMask) == object.klass)
      value += step();
    if (value == values_.end() || (*value & slots::kAddressMask) != target) {
      words_.push_back(target & slots::kAddressMask);
    } else {
      words_.insert(words_.end(), value, value + step());
      value += step();
    }
  }
  names_->decode(object, words_);
  if (type == slots::kData &&
      view.data_type(address, object.flags, object.data_type).name == "proc") {
    const Address code =
        view.objects().pointer(view.objects().data(address), view.layout().block_iseq);
    const std::string& place = names_->place_of_block(address);
    if (!place.empty() && std::ranges::count(names_->targets, code) > 0) {
      labelled_ += R"(, "label":)" + json_quoted(place);
    }
  }
  std::span<const EdgeNote> notes = names_->notes;
  if (notes.size() != count) return;
  if (std::ranges::none_of(notes, [](EdgeNote note) { return note.name != 0; })) return;
  std::string_view separator = R"(, "via":[)";
  for (const EdgeNote note : notes) {
    labelled_.append(std::exchange(separator, ", ")).append(quoted_[note.name]);
  }
  labelled_ += ']';
} catch (const UnreadableMemory&) {
  return;
}

}  // namespace biopsy::ruby
