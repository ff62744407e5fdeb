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

std::string_view lasting_tag(std::string_view tag) {
  if (tag == "IMEMO") return "IMEMO";
  if (tag == "DATA") return "DATA";
  if (tag == "STRUCT") return "STRUCT";
  return tag;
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
    if (!take(at_, "{\"address\":\"0x") || !digits(record_.address)) return nullptr;
    if (!take(at_, "\", \"type\":\"")) return nullptr;
    if (take(at_, "SHAPE\"")) {
      record_.tag = "SHAPE";
      return skip_shape();
    }
    if (!type_and_usual_details()) return nullptr;
    if (!is_next(", \"file\":") && !is_next(", \"references\":") && !is_next(", \"memsize\":") &&
        !aside(&LayoutParser::details)) {
      return nullptr;
    }
    if (take(at_, ", \"references\":[") && !references()) return nullptr;
    if (!site()) return nullptr;
    if (take(at_, ", \"memsize\":") && !take_decimal(at_, record_.bytes)) return nullptr;
    if (!usual_flags() && take(at_, ", \"flags\":{")) {
      at_ = find_in_line<'{', '}'>(at_);
      if (!take(at_, "}")) return nullptr;
    }
    if (!take(at_, "}") && !names_and_end(first_reference)) [[unlikely]] {
      at_ = parse_added_keys(at_, first_reference, record_, batch_);
      if (at_ == nullptr) return nullptr;
    }
    if (*at_ != '\n' && !is_line_end(at_)) return nullptr;
    batch_.lines += newlines_;
    return at_;
  }

 private:
  // Rare work is done on a copy, so that this parser's own state can stay in registers.
  template <typename... Arguments>
  bool aside(bool (LayoutParser::*work)(Arguments...),
             std::type_identity_t<Arguments>... arguments) {
    LayoutParser copy = *this;
    const bool succeeded = (copy.*work)(arguments...);
    at_ = copy.at_;
    newlines_ = copy.newlines_;
    return succeeded;
  }

  template <size_t N>
  bool is_next(const char (&literal)[N]) const {
    return same_bytes<N - 1>(at_, literal);
  }

  // Only a short cut: details() takes the same keys, and any that are left. A tag that is not in
  // the text spares the thread that merges records a fetch from another core's cache.
  bool type_and_usual_details() {
    if (take(at_, "STRING\"")) return common_keys("STRING") && usual_string();
    if (take(at_, "OBJECT\"")) {
      if (!common_keys("OBJECT")) return false;
      take(at_, ", \"embedded\":true");
      return !take(at_, ", \"ivars\":") || skip_number();
    }
    if (take(at_, "ARRAY\"")) {
      if (!common_keys("ARRAY") || (take(at_, ", \"length\":") && !length())) return false;
      take(at_, ", \"embedded\":true");
      return true;
    }
    if (take(at_, "HASH\"")) return common_keys("HASH") && (!take(at_, ", \"size\":") || length());
    std::string_view tag;
    return *at_ >= 'A' && *at_ <= 'Z' && word(tag) && common_keys(lasting_tag(tag));
  }

  bool common_keys(std::string_view tag) {
    record_.tag = tag;
    if (take(at_, ", \"shape_id\":") && !skip_number()) return false;
    if (take(at_, ", \"slot_size\":") && !skip_number()) return false;
    return !take(at_, ", \"class\":") || address(record_.class_address);
  }

  // A known length lets the processor start on the next line at once.
  bool usual_flags() {
    const char* at = at_;
    if (!take(at, ", \"flags\":{\"wb_protected\":true")) return false;
    if (take(at, ", \"old\":true, \"uncollectible\"") && !take(at, ":true, \"marked\":true"))
      return false;
    if (!take(at, "}")) return false;
    at_ = at;
    return true;
  }

  // A short cut for the added key that most lines have, if it is the only one and has no escapes.
  bool names_and_end(size_t first_reference) {
    const char* at = at_;
    if (!take(at, ", \"via\":[\"")) return false;
    batch_.notes.resize(first_reference);
    do {
      const char* end = find_in_line<'"', '\\'>(at);
      batch_.notes.push_back({{at, end}});
      at = end;
    } while (take(at, "\", \""));
    if (!take(at, "\"]}")) return false;
    at_ = at;
    return true;
  }

  bool usual_string() {
    take(at_, ", \"frozen\":true");
    take(at_, ", \"embedded\":true");
    if (take(at_, ", \"bytesize\":") && !length()) return false;
    if (take(at_, ", \"capacity\":") && !skip_number()) return false;
    if (take(at_, ", \"value\":\"") && !value()) return false;
    if (!take(at_, ", \"encoding\":\"UTF-8\"") && take(at_, ", \"encoding\":\"") && !skip_word())
      return false;
    return !take(at_, ", \"coderange\":\"") || skip_word();
  }

  // The keys that depend on the object's type.
  [[gnu::noinline, gnu::flatten]] bool details() {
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
    if (!take(at_, "\"0x")) return false;
    do {
      Address target;
      if (!digits(target)) return false;
      batch_.references.push_back(target);
    } while (take(at_, "\", \"0x"));
    return take(at_, "\"]");
  }

  bool address(Address& out) { return take(at_, "\"0x") && digits(out) && take(at_, "\""); }

  bool digits(Address& out) {
    uint64_t number = 0;
    if (!take_hex(at_, number)) return false;
    out = Address(number);
    return true;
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
    if (const char* after = end; !take(after, "\", \"encoding\":"))
      return aside(&LayoutParser::unusual_value, end);
    record_.text = {at_, end};
    at_ = end + 1;
    return true;
  }

  [[gnu::noinline]] bool unusual_value(const char* end) {
    const bool has_escapes = *end == '\\';
    if (has_escapes && simply_escaped_value()) return true;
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

  // In one pass, for a value whose escapes are all of one letter.
  bool simply_escaped_value() {
    constexpr ptrdiff_t kStep = 32;
    char* const start = batch_.unescaped.begin() + batch_.unescaped_bytes;
    char* out = start;
    for (const char* in = at_;; in += 2) {
      const ptrdiff_t plain = find_in_line<'"', '\\'>(in) - in;
      if (plain + kStep >= batch_.unescaped.end() - out) return false;
      for (ptrdiff_t i = 0; i < plain; i += kStep) std::memcpy(out + i, in + i, kStep);
      in += plain;
      out += plain;
      if (const char* after = in; take(after, "\", \"encoding\":\"")) {
        record_.text = {start, out};
        batch_.unescaped_bytes += out - start;
        at_ = in + 1;
        return true;
      }
      if (*in != '\\' || (*out++ = simple_escape(in[1])) == 0) return false;
    }
  }

  // Escaped by some releases and raw in others.
  bool name(std::string_view& out) {
    const char* end = find_in_line<'"', '\\'>(at_);
    if (!same_bytes<16>(end, "\", \"generation\":")) return aside(&LayoutParser::unusual_name, out);
    out = {at_, end};
    at_ = end + 1;
    return true;
  }

  [[gnu::noinline]] bool unusual_name(std::string_view& out) {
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
      return aside(&LayoutParser::unusual_raw_string, end, out);
    }
    out = {at_, end};
    at_ = end + 1;
    return true;
  }

  [[gnu::noinline]] bool unusual_raw_string(const char* first_stop, std::string_view& out) {
    const char* end = find_closing_quote(first_stop);
    if (end == nullptr) return false;
    out = {at_, end};
    at_ = end + 1;
    return true;
  }

  const char* find_closing_quote(const char* from) {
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
