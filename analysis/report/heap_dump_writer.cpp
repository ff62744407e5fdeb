#include "report/heap_dump_writer.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "report/json_writer.h"

namespace biopsy {
namespace {

constexpr size_t kBufferBytes = 1 << 18;

struct Spelling {
  std::string_view tag;
  std::string_view length_key;
};

// By ObjectKind. CLASS is taken by the records that name types.
constexpr Spelling kSpellings[] = {{"OBJECT", "length"}, {"STRING", "bytesize"},
                                   {"ARRAY", "length"},  {"HASH", "size"},
                                   {"MODULE", "length"}, {"IMEMO", "length"}};

// Odd, so that no object is there.
Address address_of_type(TypeId type) {
  return Address(2 * uint64_t{type} + 1);
}

bool needs_no_escape(std::string_view text) {
  return std::all_of(text.begin(), text.end(),
                     [](char c) { return c >= ' ' && c < 0x7f && c != '"' && c != '\\'; });
}

bool is_utf8(std::string_view text) {
  while (const size_t length = text.empty() ? 0 : utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

// Keys come in Ruby's order and spacing, which the reader is quickest at, and the added ones last.
class DumpWriter {
 public:
  DumpWriter(const HeapGraph& graph, Sink& out, Monitor& monitor)
      : graph_(graph), out_(out), monitor_(monitor) {}

  void write(const HeapOrigin& origin) {
    version(origin);
    for (TypeId type = 0; type < graph_.type_names().size(); ++type) {
      put(R"({"address":)", address_of_type(type), R"(, "type":"CLASS", "name":)");
      quoted(graph_.type_names()[type]);
      put(", \"memsize\":0}\n");
    }
    for (const RootSet& set : graph_.root_sets()) {
      if (!graph_.roots_are_inferred()) root(set);
    }
    for (NodeId node = 0; node < graph_.object_count(); ++node) object(node);
    flush();
  }

 private:
  // Dressed as a root that holds nothing, since reap stops at a record of any other kind.
  void version(const HeapOrigin& origin) {
    StringSink facts;
    JsonWriter json(facts);
    json.object([&] {
      json.field("version", kDumpVersion).field("runtime", origin.runtime);
      json.field("conservative", origin.is_conservative).field("objects", graph_.object_count());
      json.field("heap_bytes", origin.heap_bytes).field("slack_bytes", origin.slack_bytes);
    });
    put(R"({"type":"ROOT", "root":"biopsy", "biopsy":)", facts.text(), ", \"references\":[]}\n");
  }

  void root(const RootSet& set) {
    put(R"({"type":"ROOT", "root":)");
    quoted(set.name);
    list("references", set.objects.size(), [&](size_t i) { put(graph_.address(set.objects[i])); });
    put(set.conservative ? ", \"conservative\":true}\n" : "}\n");
  }

  void object(NodeId node) {
    const Spelling& spelling = kSpellings[static_cast<size_t>(graph_.kind(node))];
    const std::string_view text = graph_.text(node);
    const std::optional<uint32_t> length = graph_.length(node);
    const bool has_value =
        graph_.kind(node) == ObjectKind::kString && (!text.empty() || length == 0U);
    // reap stops at a collection of unknown length.
    const bool is_disguised = !length && (spelling.tag == "ARRAY" || spelling.tag == "HASH");
    put(R"({"address":)", graph_.address(node), R"(, "type":")",
        is_disguised ? "OBJECT" : spelling.tag, R"(", "class":)",
        address_of_type(graph_.type(node)));
    if (length) put(", \"", spelling.length_key, "\":", *length);
    bool is_exact = true;
    if (has_value) {
      put(", \"value\":");
      is_exact = quoted(text);
      put(R"(, "encoding":"UTF-8")");
    }
    const std::span<const NodeId> targets = graph_.references(node);
    list("references", targets.size(), [&](size_t i) { put(graph_.address(targets[i])); });
    put(", \"memsize\":", graph_.bytes(node));
    if (is_disguised) put(R"(, "kind":")", spelling.tag, "\"");
    if (!has_value && !text.empty()) {
      put(", \"label\":");
      is_exact = quoted(text);
    }
    if (!is_exact) hex(text);
    const uint64_t hash = graph_.value_hash(node);
    if (hash != 0 && length != text.size()) put(", \"value_hash\":", Address(hash));
    notes(node, targets.size());
    put("}\n");
    if (buffer_.size() >= kBufferBytes) flush();
  }

  void notes(NodeId node, size_t count) {
    const auto note = [&](size_t i) { return graph_.edge_note(node, i); };
    bool has_names = false;
    bool has_guesses = false;
    for (size_t i = 0; i < count; ++i) {
      has_names = has_names || note(i).name != 0;
      has_guesses = has_guesses || note(i).conservative != 0;
    }
    if (has_names) list("via", count, [&](size_t i) { quoted(graph_.edge_name(note(i))); });
    if (!has_guesses) return;
    list("guessed", count, [&](size_t i) { put(note(i).conservative != 0 ? "1" : "0"); });
  }

  void list(std::string_view key, size_t count, const auto& put_item) {
    if (count == 0) return;
    put(", \"", key, "\":[");
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) put(", ");
      put_item(i);
      if (buffer_.size() >= kBufferBytes) flush();
    }
    put("]");
  }

  // False if that lost bytes, which JSON cannot spell.
  bool quoted(std::string_view text) {
    if (needs_no_escape(text)) {
      put("\"", text, "\"");
      return true;
    }
    put(json_quoted(text));
    return is_utf8(text);
  }

  void hex(std::string_view text) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    put(R"(, "hex":")");
    for (const unsigned char byte : text) buffer_ += {kDigits[byte >> 4], kDigits[byte & 15]};
    put("\"");
  }

  void put(const auto&... parts) { (append(parts), ...); }

  void append(std::string_view text) { buffer_ += text; }

  void append(uint64_t number, int base = 10) {
    char digits[20];
    buffer_.append(digits, std::to_chars(digits, std::end(digits), number, base).ptr - digits);
  }

  void append(Address address) {
    append("\"0x");
    append(address.value(), 16);
    buffer_ += '"';
  }

  void flush() {
    out_.write(buffer_);
    monitor_.progress("writing the dump", written_ += buffer_.size(), 0);
    buffer_.clear();
  }

  const HeapGraph& graph_;
  Sink& out_;
  Monitor& monitor_;
  std::string buffer_;
  uint64_t written_ = 0;
};

}  // namespace

void write_heap_dump(const Heap& heap, Sink& out, Monitor& monitor) {
  DumpWriter(heap.graph(), out, monitor).write(heap.origin());
}

}  // namespace biopsy
