#include "ruby/vm/vm.h"

#include "ruby/injection/safe_point.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kLongestText = 4096;

}  // namespace

Vm::Vm(Copy& copy, const Interpreter& ruby, Duration patience)
    : copy_(copy),
      ruby_(ruby),
      thread_(run_to_safe_point(copy, ruby, patience)),
      scratch_(copy.allocate(sizeof(uint64_t))) {}

uint64_t Vm::call(std::string_view function, const std::vector<uint64_t>& arguments) {
  return copy_.call(thread_, ruby_.require(function), arguments);
}

Vm::Value Vm::protect(Address function, const std::vector<uint64_t>& arguments) {
  const std::vector<Operand> bound(arguments.begin(), arguments.end());
  const Value result =
      call("rb_protect", {copy_.bind(function, bound).value(), 0, scratch_.value()});
  if (copy_.read<int>(scratch_) == 0) return result;
  throw CopyFailed("Ruby raised in the copy: " + text_of(call("rb_inspect", {call("rb_errinfo")})) +
                   ".");
}

Vm::Value Vm::protect(std::string_view function, const std::vector<uint64_t>& arguments) {
  return protect(ruby_.require(function), arguments);
}

Vm::Value Vm::send(Value receiver, std::string_view method, const std::vector<Value>& arguments) {
  const Address array = copy_.place(
      {reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(Value)});
  return protect("rb_funcallv", {receiver, id(method), arguments.size(), array.value()});
}

std::string Vm::text_of(Value string) {
  copy_.write_word(scratch_, string);
  return copy_.read_c_string(Address(call("rb_string_value_ptr", {scratch_.value()})),
                             kLongestText);
}

}  // namespace biopsy::ruby
