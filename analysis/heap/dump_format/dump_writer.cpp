#include "heap/dump_format/dump_writer.h"

#include <algorithm>
#include <charconv>

#include "base/io/json_writer.h"
#include "base/numbers.h"
#include "base/text.h"
#include "heap/graph/graph_listing.h"

namespace biopsy {
namespace {

constexpr size_t kBufferBytes = 1 << 18;
constexpr size_t kPieceBytes = 1 << 16;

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

// Where a long text can be cut, just before its end, without splitting a character.
size_t last_boundary(std::string_view text) {
  for (size_t at = text.size() - 1; at >= text.size() - 4; --at) {
    if ((text[at] & 0xc0) != 0x80) return at;
  }
  return text.size() - 1;  // a stray byte
}

// Keys come in Ruby's order and spacing, which the reader is quickest at, and the added ones last.
class DumpWriter {
 public:
  DumpWriter(HeapListing& heap, Sink& out, Monitor& monitor)
      : heap_(heap), out_(out), monitor_(monitor) {}

  void write(const HeapOrigin& origin) {
    version(origin);
    for (TypeId type = 0; type < heap_.type_names().size(); ++type) {
      put(R"({"address":)", address_of_type(type), R"(, "type":"CLASS", "name":)");
      quoted(heap_.type_names()[type]);
      put(", \"memsize\":0}\n");
    }
    for (const RootSet& set : heap_.root_sets()) root(set);
    for (NodeId node = 0; node < heap_.object_count(); ++node) object(node);
    flush();
  }

 private:
  // Dressed as a root that holds nothing, since reap stops at a record of any other kind.
  void version(const HeapOrigin& origin) {
    StringSink facts;
    JsonWriter json(facts);
    json.object([&] {
      json.field("version", kDumpVersion).field("runtime", origin.runtime);
      json.field("conservative", origin.collector.guesses_pointers)
          .field("objects", heap_.object_count());
      json.field("heap_bytes", origin.heap_bytes).field("slack_bytes", origin.slack_bytes);
      if (origin.is_estimated) json.field("estimated", true);
    });
    put(R"({"type":"ROOT", "root":"biopsy", "biopsy":)", facts.text(), ", \"references\":[]}\n");
  }

  void root(const RootSet& set) {
    put(R"({"type":"ROOT", "root":)");
    quoted(set.name);
    list("references", set.objects.size(), [&](size_t i) { put(heap_.address(set.objects[i])); });
    put(set.conservative ? ", \"conservative\":true}\n" : "}\n");
  }

  void object(NodeId node) {
    const auto [facts, text_bytes, references] = heap_.open(node);
    const Spelling& spelling = kSpellings[static_cast<size_t>(facts.kind)];
    const bool has_length = facts.length != kNoLength;
    const bool has_value =
        facts.kind == ObjectKind::kString && (text_bytes > 0 || facts.length == 0);
    // reap stops at a collection of unknown length.
    const bool is_disguised = !has_length && (spelling.tag == "ARRAY" || spelling.tag == "HASH");
    put(R"({"address":)", facts.address, R"(, "type":")", is_disguised ? "OBJECT" : spelling.tag,
        R"(", "class":)", address_of_type(facts.type));
    if (has_length) put(", \"", spelling.length_key, "\":", facts.length);
    bool is_exact = true;
    if (has_value) {
      put(", \"value\":");
      is_exact = quoted_text(text_bytes);
      put(R"(, "encoding":"UTF-8")");
    }
    list("references", references, [&](size_t i) { put(heap_.address(heap_.target(i))); });
    put(", \"memsize\":", facts.bytes);
    if (is_disguised) put(R"(, "kind":")", spelling.tag, "\"");
    if (!has_value && text_bytes > 0) {
      put(", \"label\":");
      is_exact = quoted_text(text_bytes);
    }
    if (!is_exact) hex_text(text_bytes);
    if (facts.value_hash != 0 && facts.length != text_bytes) {
      put(", \"value_hash\":", Address(facts.value_hash));
    }
    notes(references);
    put("}\n");
    flush_if_full();
  }

  void notes(size_t count) {
    bool has_names = false;
    bool has_guesses = false;
    for (size_t i = 0; i < count; ++i) {
      const HeapListing::Note note = heap_.note(i);
      has_names = has_names || !note.name.empty();
      has_guesses = has_guesses || note.is_guess;
    }
    if (has_names) list("via", count, [&](size_t i) { quoted(heap_.note(i).name); });
    if (!has_guesses) return;
    list("guessed", count, [&](size_t i) { put(heap_.note(i).is_guess ? "1" : "0"); });
  }

  void list(std::string_view key, size_t count, const auto& put_item) {
    if (count == 0) return;
    put(", \"", key, "\":[");
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) put(", ");
      put_item(i);
      flush_if_full();
    }
    put("]");
  }

  void quoted(std::string_view text) {
    if (needs_no_escape(text)) {
      put("\"", text, "\"");
    } else {
      put(json_quoted(text));
    }
  }

  // The open object's text, in pieces of whole characters, since one string can be most of a heap.
  void for_each_piece(size_t bytes, const auto& use) {
    for (size_t from = 0; from < bytes;) {
      std::string_view piece = heap_.text(from, std::min(bytes - from, kPieceBytes + 1));
      if (piece.size() > kPieceBytes) piece = piece.substr(0, last_boundary(piece));
      use(piece);
      from += piece.size();
      flush_if_full();
    }
  }

  // False if that lost bytes, which JSON cannot spell.
  bool quoted_text(size_t bytes) {
    bool is_plain = true;
    // One piece that needs escapes changes how all spell '<'.
    if (bytes > kPieceBytes) {
      for_each_piece(bytes, [&](auto piece) { is_plain = is_plain && needs_no_escape(piece); });
    }
    bool is_exact = true;
    put("\"");
    for_each_piece(bytes, [&](std::string_view piece) {
      if (is_plain && needs_no_escape(piece)) return put(piece);
      const std::string escaped = json_quoted(piece);
      put(std::string_view(escaped).substr(1, escaped.size() - 2));
      is_exact = is_exact && is_utf8(piece);
    });
    put("\"");
    return is_exact;
  }

  void hex_text(size_t bytes) {
    put(R"(, "hex":")");
    for_each_piece(bytes, [&](std::string_view piece) { buffer_ += encode_hex(piece); });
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

  void flush_if_full() {
    if (buffer_.size() >= kBufferBytes) flush();
  }

  void flush() {
    out_.write(buffer_);
    monitor_.progress("writing the dump", written_ += buffer_.size(), 0);
    buffer_.clear();
  }

  HeapListing& heap_;
  Sink& out_;
  Monitor& monitor_;
  std::string buffer_;
  uint64_t written_ = 0;
};

}  // namespace

void write_heap_dump(HeapListing& heap, const HeapOrigin& origin, Sink& out, Monitor& monitor) {
  DumpWriter(heap, out, monitor).write(origin);
}

void write_heap_dump(const Heap& heap, Sink& out, Monitor& monitor) {
  GraphListing listing(heap.graph());
  write_heap_dump(listing, heap.origin(), out, monitor);
}

}  // namespace biopsy
