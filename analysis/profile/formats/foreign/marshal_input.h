#pragma once

#include <cstdint>
#include <string_view>

#include "base/monitor.h"
#include "profile/formats/foreign/value_tree.h"

namespace biopsy {

// What the readers of Ruby's and Python's marshal formats share: a place in the bytes that never
// passes their end, the tree that they fill, and how values nest.
class MarshalInput {
 public:
  MarshalInput(std::string_view bytes, ValueTree& tree, Monitor& monitor)
      : bytes_(bytes), tree_(tree), monitor_(monitor) {}
  virtual ~MarshalInput() = default;

 protected:
  virtual ValueTree::Id value(size_t depth) = 0;

  // The value that takes all the rest of the bytes.
  ValueTree::Id outermost_value();

  // A list or a map of the next `size` values.
  ValueTree::Id container(size_t start, ValueTree::Kind kind, size_t size, size_t depth);

  size_t place() const { return place_; }
  ValueTree& tree() { return tree_; }

  // Reads the byte that tells a value's type.
  uint8_t start_value(size_t depth);

  std::string_view take(size_t size);
  uint64_t little_endian(size_t size);
  bool skip_if(char expected);

  // Of bytes or values, each of which takes at least a byte of what is left.
  size_t checked_length(int64_t length) const;

  ValueTree::Id real_from_text(size_t start, std::string_view text);

  // Its digits come least significant first, in two bytes each. One beyond 64 bits becomes a real.
  ValueTree::Id long_integer(size_t start, bool negative, size_t digits, int bits_per_digit);

  [[noreturn]] static void refuse_code(size_t start, std::string_view what);
  [[noreturn]] static void refuse_type(size_t start, uint8_t type);

 private:
  std::string_view bytes_;
  ValueTree& tree_;
  Monitor& monitor_;
  size_t place_ = 0;
  size_t values_ = 0;
};

// Only plain data is read: objects, classes and code are refused. Both give the outermost value.
ValueTree::Id read_ruby_marshal(std::string_view bytes, ValueTree& tree, Monitor& monitor);
ValueTree::Id read_python_marshal(std::string_view bytes, ValueTree& tree, Monitor& monitor);

}  // namespace biopsy
