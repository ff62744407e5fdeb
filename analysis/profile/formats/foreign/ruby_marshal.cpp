#include <fmt/format.h>

#include "base/text.h"
#include "profile/formats/foreign/marshal_input.h"

namespace biopsy {
namespace {

using Id = ValueTree::Id;
using Kind = ValueTree::Kind;

// Version 4.8, which every Ruby since 1.8 writes. Symbols become text.
class RubyMarshal : MarshalInput {
 public:
  using MarshalInput::MarshalInput;

  Id read() && {
    if (take(2) != "\x04\x08") refuse_at(0, "the version", "is not Marshal's 4.8");
    return outermost_value();
  }

 private:
  Id value(size_t depth) override {
    const size_t start = place();
    switch (const uint8_t type = start_value(depth)) {
      case '0':
      case 'T':
      case 'F':
        return tree().add_nothing(start);
      case 'i':
        return tree().add_integer(start, packed_integer());
      case 'l': {
        const bool negative = take(1) == "-";
        return objects_.add(long_integer(start, negative, length(), 16));
      }
      case 'f':
        return objects_.add(real_from_text(start, take(length())));
      case '"':
        return objects_.add(tree().add_text(start, take(length())));
      case ':':
        return symbols_.add(tree().add_text(start, take(length())));
      case ';':
        return symbols_.find(packed_integer(), start);
      case '@':
        return objects_.find(packed_integer(), start);
      case '[':
        return collection(start, Kind::kList, depth);
      case '{':
        return collection(start, Kind::kMap, depth);
      case '}':
        return followed_by_default(collection(start, Kind::kMap, depth), depth);
      case 'I':
        return followed_by_variables(value(depth + 1), depth);
      case 'o':
      case 'u':
      case 'U':
      case 'd':
      case 'C':
      case 'S':
        refuse_named(start, "a Ruby object of class", class_name(depth));
      case 'e':
        refuse_named(start, "a Ruby object extended with", class_name(depth));
      case 'c':
        refuse_named(start, "the Ruby class", take(length()));
      case 'm':
      case 'M':
        refuse_named(start, "the Ruby module", take(length()));
      case '/':
        refuse_code(start, "a Ruby object of class Regexp");
      default:
        refuse_type(start, type);
    }
  }

  // The first byte is a small value itself, or else tells the sign and how many bytes follow.
  int64_t packed_integer() {
    const int64_t byte = static_cast<int64_t>(little_endian(1));
    const int64_t first = byte < 128 ? byte : byte - 256;
    if (first > 4) return first - 5;
    if (first < -4) return first + 5;
    const size_t size = static_cast<size_t>(first < 0 ? -first : first);
    const auto low_bytes = static_cast<int64_t>(little_endian(size));
    return first < 0 ? low_bytes - (int64_t{1} << 8 * size) : low_bytes;
  }

  size_t length() { return checked_length(packed_integer()); }

  Id collection(size_t start, Kind kind, size_t depth) {
    const size_t number = objects_.reserve();
    const size_t size = length() * (kind == Kind::kMap ? 2 : 1);
    return objects_.fill(number, container(start, kind, size, depth));
  }

  Id followed_by_default(Id hash, size_t depth) {
    value(depth + 1);
    return hash;
  }

  // Such as a string's encoding. They are of no use, but later references count them.
  Id followed_by_variables(Id owner, size_t depth) {
    for (size_t left = 2 * length(); left > 0; --left) value(depth + 1);
    return owner;
  }

  std::string_view class_name(size_t depth) {
    return tree()[value(depth + 1)].text("a class name");
  }

  [[noreturn]] static void refuse_named(size_t start, std::string_view what,
                                        std::string_view name) {
    refuse_code(start, fmt::format("{} {}", what, printable(prefix_of(name, 200))));
  }

  SharedValues objects_;
  SharedValues symbols_;
};

}  // namespace

Id read_ruby_marshal(std::string_view bytes, ValueTree& tree, Monitor& monitor) {
  return RubyMarshal(bytes, tree, monitor).read();
}

}  // namespace biopsy
