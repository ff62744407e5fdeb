#include "base/io/byte_scan.h"
#include "heap/dump_format/parsing/escapes.h"
#include "heap/dump_format/parsing/line_parsers.h"

namespace biopsy::dump_format {
namespace {

// Bounds the search for the end of a name that holds quotes or newlines.
constexpr ptrdiff_t kMostOddNameBytes = 1 << 14;

bool is_line_end(const char* at) {
  while (*at == '\r' || *at == ' ' || *at == '\t') ++at;
  return *at == '\n';
}

const char* skip_key_letters(const char* at) {
  while ((*at >= 'a' && *at <= 'z') || *at == '_' || is_digit(*at)) ++at;
  return at;
}

// Whether a quote with this after it closes a string: the record's end, or another key and value.
bool closes_string(const char* at) {
  if (*at == '}') return is_line_end(at + 1);
  if (!take(at, ", \"")) return false;
  at = skip_key_letters(at);
  return take(at, "\":") &&
         (is_digit(*at) || std::string_view("\"[{-tfn").find(*at) != std::string_view::npos);
}

bool starts_record(const char* at) {
  return take(at, "{\"address\":\"0x") || take(at, "{\"type\":\"ROOT\"");
}

// Ruby writes its keys in a fixed order, so each is tried in its turn, and the processor learns
// the pattern. A key out of order makes the line one for the JSON parser. That also catches a name
// that spells out keys of its own, since the real ones then come twice.
class LayoutParser {
 public:
  LayoutParser(const char* start, const char* text_end, Record& record, RecordBatch& batch)
      : at_(start), text_end_(text_end), record_(record), batch_(batch) {}

  [[gnu::flatten]] const char* parse() {
    const size_t first_reference = batch_.references.size();
    if (!take(at_, "{\"address\":") || !address(record_.address)) return nullptr;
    if (!take(at_, ", \"type\":\"") || *at_ < 'A' || *at_ > 'Z' || !word(record_.tag))
      return nullptr;
    if (record_.tag == "SHAPE") return skip_shape();
    if (take(at_, ", \"shape_id\":") && !skip_number()) return nullptr;
    if (take(at_, ", \"slot_size\":") && !skip_number()) return nullptr;
    if (take(at_, ", \"class\":") && !address(record_.class_address)) return nullptr;
    if (!details()) return nullptr;
    if (take(at_, ", \"references\":[") && !references()) return nullptr;
    if (!site()) return nullptr;
    if (take(at_, ", \"memsize\":") && !take_decimal(at_, record_.bytes)) return nullptr;
    if (take(at_, ", \"flags\":{")) {
      at_ = find_in_line<'{', '}'>(at_);
      if (!take(at_, "}")) return nullptr;
    }
    if (!take(at_, "}")) [[unlikely]] {
      at_ = parse_added_keys(at_, first_reference, record_, batch_);
      if (at_ == nullptr) return nullptr;
    }
    if (!is_line_end(at_)) return nullptr;
    batch_.lines += newlines_;
    return at_;
  }

 private:
  // The keys that depend on the object's type.
  bool details() {
    for (;;) {
      const char* before = at_;
      if (!take(at_, ", \"")) return true;
      const Step step = detail();
      if (step == Step::kFailed) return false;
      if (step == Step::kPastDetails) {
        at_ = before;
        return true;
      }
    }
  }

  enum class Step { kTaken, kFailed, kPastDetails };
  static Step taken_if(bool succeeded) { return succeeded ? Step::kTaken : Step::kFailed; }

  Step detail() {
    switch (*at_) {
      case 'b':
        if (take(at_, "bytesize\":")) return taken_if(length());
        break;
      case 'c':
        if (take(at_, "coderange\":\"")) return taken_if(skip_word());
        if (take(at_, "capacity\":")) return taken_if(skip_number());
        if (take(at_, "class\":")) return Step::kFailed;
        break;
      case 'e':
        if (take(at_, "embedded\":true")) return Step::kTaken;
        if (take(at_, "encoding\":\"")) return taken_if(skip_word());
        break;
      case 'f':
        if (take(at_, "file\":") || take(at_, "flags\":")) return Step::kPastDetails;
        if (take(at_, "frozen\":true") || take(at_, "fstring\":true")) return Step::kTaken;
        break;
      case 'g':
        if (take(at_, "generation\":")) return Step::kPastDetails;
        break;
      case 'i':
        if (take(at_, "ivars\":")) return taken_if(skip_number());
        if (take(at_, "imemo_type\":\"")) return taken_if(word(record_.text));
        break;
      case 'l':
        if (take(at_, "length\":")) return taken_if(length());
        if (take(at_, "line\":")) return Step::kPastDetails;
        break;
      case 'm':
        if (take(at_, "memsize\":") || take(at_, "method\":")) return Step::kPastDetails;
        break;
      case 'n':
        if (take(at_, "name\":\"")) return taken_if(only_text() && name(record_.text));
        break;
      case 'r':
        if (take(at_, "references\":")) return Step::kPastDetails;
        if (take(at_, "real_class_name\":\"")) {
          record_.is_singleton = true;
          return taken_if(only_text() && name(record_.text));
        }
        break;
      case 's':
        if (take(at_, "size\":")) return taken_if(length());
        if (take(at_, "struct\":\"")) return taken_if(only_text() && name(record_.text));
        break;
      case 'v':
        if (take(at_, "value\":\"")) return taken_if(only_text() && value());
        break;
      default:
        break;
    }
    return taken_if(skip_detail());
  }

  bool only_text() const { return record_.text.data() == nullptr; }

  bool skip_detail() {
    at_ = skip_key_letters(at_);
    if (!take(at_, "\":")) return false;
    std::string_view ignored;
    if (take(at_, "\"")) return raw_string(ignored);
    take(at_, "-");
    return take(at_, "true") || take(at_, "false") || skip_number();
  }

  bool site() {
    uint64_t number = 0;
    if (take(at_, ", \"file\":\"") && !raw_string(record_.file)) return false;
    if (take(at_, ", \"line\":")) {
      if (!take_decimal(at_, number)) return false;
      record_.line = line_or_unknown(number);
    }
    if (take(at_, ", \"method\":\"") && !name(record_.method)) return false;
    if (take(at_, ", \"generation\":")) {
      if (!take_decimal(at_, number)) return false;
      record_.generation = saturate(number);
    }
    return true;
  }

  bool references() {
    do {
      Address target;
      if (!address(target)) return false;
      batch_.references.push_back(target);
    } while (take(at_, ", "));
    return take(at_, "]");
  }

  bool address(Address& out) {
    uint64_t number = 0;
    if (!take(at_, "\"0x") || !take_hex(at_, number)) return false;
    out = Address(number);
    return take(at_, "\"");
  }

  bool length() {
    uint64_t number = 0;
    if (!take_decimal(at_, number)) return false;
    record_.length = saturate(number);
    return true;
  }

  bool skip_number() {
    const char* start = at_;
    while (is_digit(*at_)) ++at_;
    return at_ != start;
  }

  // One of Ruby's own words.
  bool word(std::string_view& out) {
    const char* end = find_in_line<'"'>(at_);
    out = {at_, end};
    at_ = end;
    return take(at_, "\"");
  }

  bool skip_word() {
    std::string_view ignored;
    return word(ignored);
  }

  const char* skip_shape() {
    const char* end = find_in_line<'{'>(at_);
    if (*end != '\n') return nullptr;
    if (end[-1] == '\r') --end;
    return end[-1] == '}' ? end : nullptr;
  }

  bool value() {
    const char* end = find_in_line<'"', '\\'>(at_);
    if (const char* after = end; !take(after, "\", \"encoding\":")) return unusual_value(end);
    record_.text = {at_, end};
    at_ = end + 1;
    return true;
  }

  [[gnu::noinline]] bool unusual_value(const char* end) {
    const bool has_escapes = *end == '\\';
    while (*end == '\\' && end[1] != '\n') end = find_in_line<'"', '\\'>(end + 2);
    if (*end != '"' || !closes_string(end + 1)) return name(record_.text);
    record_.text = {at_, end};
    at_ = end + 1;
    if (!has_escapes) return true;
    const std::optional<int> radix = radix_of_escapes(record_.text);
    if (!radix) decode_if_escaped(record_.text_if_decimal = record_.text, 10);
    decode_if_escaped(record_.text, radix.value_or(16));
    return true;
  }

  // Escaped by some releases and raw in others.
  bool name(std::string_view& out) {
    const char* end = find_in_line<'"', '\\'>(at_);
    if (!raw_string(out)) return false;
    if (end != out.data() + out.size()) decode_if_escaped(out);
    return true;
  }

  [[gnu::noinline]] void decode_if_escaped(std::string_view& text, int radix = 16) {
    if (auto decoded = decode_escapes(text, radix))
      text = batch_.decoded.emplace_back(*std::move(decoded));
  }

  bool raw_string(std::string_view& out) {
    const char* end = find_in_line<'"'>(at_);
    const char* after = end;
    if (!take(after, "\", \"line\":") && !take(after, "\", \"generation\":")) {
      end = find_closing_quote(end);
      if (end == nullptr) return false;
    }
    out = {at_, end};
    at_ = end + 1;
    return true;
  }

  [[gnu::noinline]] const char* find_closing_quote(const char* from) {
    for (;; from = find_in_line<'"'>(from + 1)) {
      if (*from == '"' && closes_string(from + 1) && !in_stale_bytes(from)) return from;
      if (from - at_ > kMostOddNameBytes || from + 1 == text_end_) return nullptr;
      // Another record begins here, so this one was cut.
      if (starts_record(*from == '"' ? from - 1 : from + 1)) return nullptr;
      if (*from == '\n') ++newlines_;
    }
  }

  // Stale bytes (see decode_escapes) are pieces of earlier records, and may look like an ending.
  bool in_stale_bytes(const char* quote) const {
    const std::string_view before(std::max(at_, quote - 5), quote);
    return quote[1] == '}' && before.find('\0') != before.npos;
  }

  const char* at_;
  const char* text_end_;
  Record& record_;
  RecordBatch& batch_;
  uint32_t newlines_ = 0;
};

}  // namespace

const char* parse_ruby_layout(const char* start, const char* text_end, Record& record,
                              RecordBatch& batch) {
  return LayoutParser(start, text_end, record, batch).parse();
}

}  // namespace biopsy::dump_format
