#include <bit>
#include <cstdlib>
#include <vector>

#include "profile/formats/foreign/marshal_input.h"

namespace biopsy {
namespace {

using Id = ValueTree::Id;
using Kind = ValueTree::Kind;

// Set in a value's type if a later one may refer to it.
constexpr uint8_t kSharedFlag = 0x80;

// Every version, from Python 2's on. Tuples become lists.
class PythonMarshal : MarshalInput {
 public:
  using MarshalInput::MarshalInput;
  using MarshalInput::outermost_value;

 private:
  Id value(size_t depth) override {
    const size_t start = place();
    const uint8_t type = start_value(depth);
    if (type < kSharedFlag) return value_of_type(start, type, depth);
    const size_t number = shared_.reserve();
    return shared_.fill(number, value_of_type(start, type - kSharedFlag, depth));
  }

  Id value_of_type(size_t start, uint8_t type, size_t depth) {
    switch (type) {
      case 'N':
      case 'T':
      case 'F':
        return tree().add_nothing(start);
      case 'i':
        return tree().add_integer(start, integer());
      case 'I':
        return tree().add_integer(start, static_cast<int64_t>(little_endian(8)));
      case 'l': {
        const int64_t digits = integer();
        return long_integer(start, digits < 0, checked_length(std::abs(digits)), 15);
      }
      case 'g':
        return tree().add_real(start, std::bit_cast<double>(little_endian(8)));
      case 'f':
        return real_from_text(start, take(little_endian(1)));
      case 's':
      case 'u':
      case 'a':
      case 'A':
        return tree().add_text(start, take(length()));
      case 't':
        return interned_.add(tree().add_text(start, take(length())));
      case 'z':
      case 'Z':
        return tree().add_text(start, take(little_endian(1)));
      case 'r':
        return shared_.find(integer(), start);
      case 'R':
        return interned_.find(integer(), start);
      case '(':
      case '[':
        return container(start, Kind::kList, length(), depth);
      case ')':
        return container(start, Kind::kList, little_endian(1), depth);
      case '{':
        return dictionary(start, depth);
      case 'c':
        refuse_code(start, "a Python code object");
      case 'S':
        refuse_code(start, "the Python class StopIteration");
      default:
        refuse_type(start, type);
    }
  }

  int64_t integer() { return static_cast<int32_t>(little_endian(4)); }
  size_t length() { return checked_length(integer()); }

  Id dictionary(size_t start, size_t depth) {
    std::vector<Id> items;
    while (items.size() % 2 == 1 || !skip_if('0')) items.push_back(value(depth + 1));
    return tree().add_container(start, Kind::kMap, items);
  }

  SharedValues shared_;
  SharedValues interned_;  // Python 2 shares only these
};

}  // namespace

Id read_python_marshal(std::string_view bytes, ValueTree& tree, Monitor& monitor) {
  return PythonMarshal(bytes, tree, monitor).outermost_value();
}

}  // namespace biopsy
