#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ruby/vm/interpreter.h"
#include "target/copy.h"

namespace biopsy::ruby {

// Ruby's C API, called in a copy on the thread that is at a safe point. Nothing here may release
// the GVL, or the program would move on.
class Vm {
 public:
  using Value = uint64_t;

  // `patience` is how long it may run to reach a safe point.
  Vm(Copy& copy, const Interpreter& ruby, Duration patience);

  Copy& copy() const { return copy_; }
  const Interpreter& ruby() const { return ruby_; }

  // For functions that raise no exception.
  uint64_t call(std::string_view function, const std::vector<uint64_t>& arguments = {});

  // Turns an exception into an Error.
  Value protect(Address function, const std::vector<uint64_t>& arguments = {});
  Value protect(std::string_view function, const std::vector<uint64_t>& arguments = {});

  // Calls a method, private ones too.
  Value send(Value receiver, std::string_view method, const std::vector<Value>& arguments = {});

  uint64_t c_string(std::string_view text) { return copy_.place(text).value(); }
  Value id(std::string_view name) { return call("rb_intern", {c_string(name)}); }
  Value symbol(std::string_view name) { return call("rb_id2sym", {id(name)}); }
  std::string text_of(Value string);

  Value nil() const { return ruby_.is_at_least(3, 2) ? 4 : 8; }
  static Value integer(uint32_t number) { return Value{number} << 1 | 1; }
  static Value boolean(bool flag) { return flag ? 0x14 : 0; }

 private:
  Copy& copy_;
  const Interpreter& ruby_;
  int thread_;
  Address scratch_;
};

}  // namespace biopsy::ruby
