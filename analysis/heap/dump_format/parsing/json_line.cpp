#include "base/io/byte_scan.h"
#include "base/numbers.h"
#include "heap/dump_format/parsing/escapes.h"
#include "heap/dump_format/parsing/line_parsers.h"

namespace biopsy::dump_format {
namespace {

constexpr int kDeepestNesting = 32;

class JsonLineParser {
 public:
  JsonLineParser(const char* start, size_t first_reference, Record& record, RecordBatch& batch)
      : at_(start), first_reference_(first_reference), record_(record), batch_(batch) {}

  const char* parse_added() {
    const auto item = [&] {
      std::string_view key;
      return string(key) && punctuation(':') && added_field(key).value_or(false);
    };
    while (punctuation(',')) {
      if (!item()) return nullptr;
    }
    return take(at_, "}") && !is_unsound_ ? at_ : nullptr;
  }

  JsonLine parse() {
    const bool well_formed = object([&](std::string_view key) { return field(key); });
    skip_space();
    if (!well_formed || *at_ != '\n') return JsonLine::kMalformed;
    const bool has_tag = !record_.tag.empty() && record_.tag[0] >= 'A' && record_.tag[0] <= 'Z';
    // An address and a size make it a damaged record rather than a line of someone's log.
    if (!has_tag && has_address_ && record_.bytes != 0) return JsonLine::kMalformed;
    if (!has_tag || !(has_address_ || record_.is_root())) return JsonLine::kOtherJson;
    return is_unsound_ ? JsonLine::kMalformed : JsonLine::kRecord;
  }

 private:
  bool field(std::string_view key) {
    if (key == "address") return once(0) && address(record_.address, has_address_);
    if (key == "type") return once(1) && text(record_.tag);
    if (key == "class") return once(2) && address(record_.class_address, ignored_);
    if (key == "references") return once(3) && references();
    if (key == "file") return once(4) && text(record_.file);
    if (key == "method") return once(5) && text(record_.method);
    if (key == "memsize") return once(6) && number(record_.bytes, [](uint64_t n) { return n; });
    if (key == "line") return once(7) && number(record_.line, line_or_unknown);
    if (key == "generation") return once(8) && number(record_.generation, saturate);
    if (key == "bytesize" || key == "length" || key == "size") {
      return number(record_.length, saturate);
    }
    if (key == "real_class_name") record_.is_singleton = true;
    if (key == "value" || key == "name" || key == "real_class_name" || key == "struct" ||
        key == "imemo_type" || key == "root") {
      std::string_view inexact;
      return once(9) && text(has_exact_text_ ? inexact : record_.text);
    }
    if (key == "biopsy" && *at_ == '{' && !batch_.version) return version_record();
    const std::optional<bool> taken = added_field(key);
    return taken ? *taken : skip_value(0);
  }

  // Nothing for a key that biopsy does not add.
  std::optional<bool> added_field(std::string_view key) {
    if (key == "via") return notes([&](ReferenceNote& note) { return text(note.name); });
    if (key == "guessed") {
      return notes([&](ReferenceNote& note) {
        return number(note.is_guess, [](uint64_t n) { return n != 0; });
      });
    }
    if (key == "label") return has_exact_text_ ? skip_value(0) : text(record_.text);
    if (key == "conservative") return flag(record_.is_conservative);
    if (key == "kind") {
      std::string_view tag;
      const bool taken = text(tag);
      record_.kind = kind_of(tag);
      return taken;
    }
    if (key == "taken_at_ms") return number(batch_.taken_at_ms, [](uint64_t n) { return n; });
    if (key == "process") {
      std::string_view process;
      const bool taken = text(process);
      batch_.process = process;
      return taken;
    }
    if (key == "hex") return exact_text();
    if (key != "value_hash") return std::nullopt;
    Address hash;
    const bool taken = address(hash, ignored_);
    record_.value_hash = hash.value();
    return taken;
  }

  bool notes(const auto& read_note) {
    if (*at_ != '[') return skip_unsound();
    size_t index = first_reference_;
    return sequence('[', ']', [&] {
      if (index >= batch_.notes.size()) batch_.notes.resize(index + 1);
      return read_note(batch_.notes[index++]);
    });
  }

  bool exact_text() {
    std::string_view digits;
    if (!text(digits)) return false;
    std::optional<std::string> bytes = decode_hex(digits);
    if (!bytes) return is_unsound_ = true;
    record_.text = batch_.decoded.emplace_back(*std::move(bytes));
    return has_exact_text_ = true;
  }

  // Kept even if the line is unsound, since a later version may spell everything else differently.
  bool version_record() {
    VersionRecord version;
    const auto same = [](uint64_t n) { return n; };
    std::string_view runtime;
    bool is_conservative = false;
    const bool well_formed = object([&](std::string_view key) {
      if (key == "version") return number(version.number, same);
      if (key == "runtime") return text(runtime);
      if (key == "conservative") return flag(is_conservative);
      if (key == "estimated") return flag(version.origin.is_estimated);
      if (key == "objects") return number(version.objects, same);
      if (key == "heap_bytes") return number(version.origin.heap_bytes, same);
      if (key == "slack_bytes") return number(version.origin.slack_bytes, same);
      return skip_value(0);
    });
    version.origin.runtime = runtime;
    if (is_conservative) version.origin.collector = kConservativeCollector;
    version.is_whole = well_formed && !is_unsound_ && !runtime.empty();
    if (version.number != 0 || record_.is_root()) batch_.version = std::move(version);
    return well_formed;
  }

  bool flag(bool& out) {
    out = take(at_, "true");
    return out || take(at_, "false") || skip_unsound();
  }

  // A key that comes twice was spelled out by a raw name, and either could be the real one.
  bool once(int key_number) {
    const uint32_t bit = 1U << key_number;
    return (std::exchange(seen_, seen_ | bit) & bit) == 0;
  }

  // A known key with a value of the wrong kind: an error in a record, but fine in a line of a log.
  bool skip_unsound() {
    if (take(at_, "null")) return true;
    is_unsound_ = true;
    return skip_value(0);
  }

  bool text(std::string_view& out) { return *at_ == '"' ? string(out) : skip_unsound(); }

  bool number(auto& out, auto convert) {
    const char* start = at_;
    uint64_t value = 0;
    if (take_decimal(at_, value) && *at_ != '.' && *at_ != 'e' && *at_ != 'E') {
      out = convert(value);
      return true;
    }
    at_ = start;
    return skip_unsound();
  }

  bool address(Address& out, bool& found) {
    const char* start = at_;
    uint64_t value = 0;
    if (take(at_, "\"0x") && take_hex(at_, value) && take(at_, "\"")) {
      out = Address(value);
      return found = true;
    }
    at_ = start;
    std::string_view spelled;
    if (!text(spelled)) return false;
    if (!spelled.starts_with("0x")) return true;  // printf's "(nil)", for one
    const std::optional<Address> parsed = parse_address(spelled);
    out = parsed.value_or(Address());
    is_unsound_ = is_unsound_ || !parsed;
    return found = true;
  }

  bool references() {
    if (*at_ != '[') return skip_unsound();
    return sequence('[', ']', [&] {
      Address target;
      bool found = false;
      if (!address(target, found)) return false;
      if (found) batch_.references.push_back(target);
      return true;
    });
  }

  bool string(std::string_view& out) {
    if (!take(at_, "\"")) return false;
    const char* first_stop = find_in_line<'"', '\\'>(at_);
    const char* end = first_stop;
    while (*end == '\\' && end[1] != '\n') end = find_in_line<'"', '\\'>(end + 2);
    if (*end != '"') return false;
    out = {at_, end};
    at_ = end + 1;
    if (end == first_stop) return true;
    std::optional<std::string> decoded = decode_escapes(out);
    if (decoded) out = batch_.decoded.emplace_back(*std::move(decoded));
    return true;
  }

  bool skip_value(int depth) {
    if (depth > kDeepestNesting) return false;
    std::string_view ignored;
    if (*at_ == '"') return string(ignored);
    if (*at_ == '{') return object([&](std::string_view) { return skip_value(depth + 1); });
    if (*at_ == '[') return sequence('[', ']', [&] { return skip_value(depth + 1); });
    if (take(at_, "true") || take(at_, "false") || take(at_, "null")) return true;
    const char* start = at_;
    while (is_digit(*at_) || *at_ == '-' || *at_ == '+' || *at_ == '.' || (*at_ | 0x20) == 'e') {
      ++at_;
    }
    return at_ != start;
  }

  template <typename Field>
  bool object(Field read_field) {
    return sequence('{', '}', [&] {
      std::string_view key;
      return string(key) && punctuation(':') && read_field(key);
    });
  }

  template <typename Item>
  bool sequence(char open, char close, Item read_item) {
    if (!punctuation(open)) return false;
    if (punctuation(close)) return true;
    do {
      if (!read_item()) return false;
    } while (punctuation(','));
    return punctuation(close);
  }

  bool punctuation(char mark) {
    skip_space();
    if (*at_ != mark) return false;
    ++at_;
    skip_space();
    return true;
  }

  void skip_space() {
    while (*at_ == ' ' || *at_ == '\t' || *at_ == '\r') ++at_;
  }

  const char* at_;
  size_t first_reference_;
  Record& record_;
  RecordBatch& batch_;
  uint32_t seen_ = 0;
  bool has_address_ = false;
  bool has_exact_text_ = false;
  bool is_unsound_ = false;
  bool ignored_ = false;
};

}  // namespace

JsonLine parse_json_line(std::string_view line, Record& record, RecordBatch& batch) {
  return JsonLineParser(line.data(), batch.references.size(), record, batch).parse();
}

const char* parse_added_keys(const char* start, size_t first_reference, Record& record,
                             RecordBatch& batch) {
  return JsonLineParser(start, first_reference, record, batch).parse_added();
}

}  // namespace biopsy::dump_format
