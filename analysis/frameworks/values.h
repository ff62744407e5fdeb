#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/frame.h"

namespace biopsy::frameworks {

// One of the program's values, which only its runtime can read. Null stands for nil, for what is
// missing and for what is damaged, and any question about it has an empty answer.
using Value = Address;

// One frame of a stack, with the way to its variables.
struct Call {
  const Frame* frame = nullptr;
  Value receiver;
  Address code;
  Address variables;
};

// What frameworks need of a runtime. Nothing throws an Error.
class Values {
 public:
  virtual ~Values() = default;

  virtual Value local(const Call& call, std::string_view name) = 0;
  virtual std::pair<std::string, Value> first_parameter(const Call& call) = 0;
  virtual Value field(Value object, std::string_view name) = 0;
  virtual Value constant(Value module, std::string_view name) = 0;  // null is the top level
  virtual Value fiber_local(Address locals, Value key) = 0;

  // Of a list or a weak map; and of a map. Each is cut at some hundreds.
  virtual std::vector<Value> items(Value list) = 0;
  virtual std::vector<std::pair<Value, Value>> entries(Value map) = 0;
  virtual Value entry(Value map, std::string_view key) = 0;
  virtual uint64_t length(Value collection) = 0;

  virtual std::string text(Value string) = 0;
  virtual std::optional<double> number(Value value) = 0;
  virtual std::optional<int> descriptor(Value io) = 0;
  virtual std::string class_name(Value value) = 0;
  virtual std::string inspect(Value value) = 0;

  // The constant or variable that holds an object where its block was written, or else that place.
  virtual std::string name_of(Value object, Value block) = 0;
};

// A way from one value to another is steps with spaces between: "@name" is a field, "::Name" a
// constant, "*" the first item that leads on, and any other word a key.
Value follow(Values& values, Value from, std::string_view way);

// The same, where the first step is "self" or a local variable.
Value follow(Values& values, const Call& from, std::string_view way);

}  // namespace biopsy::frameworks
