#pragma once

#include <span>

#include "ruby/fibers/sample.h"
#include "ruby/values/value_reader.h"

namespace biopsy::ruby {

// The local variables of frames and of blocks. Whatever makes no sense throws an Error.
class Locals {
 public:
  // Stands for a block that a method was given as `&block`, and that Ruby has made no Proc of yet.
  static constexpr Address kBlockWithoutProc{0x3c};

  explicit Locals(ValueReader& reader) : reader_(reader), objects_(reader.objects()) {}

  // Those that a scope declares itself, its parameters first.
  std::vector<Variable> own(Address iseq, Address environment);

  // With those of the scopes around it, which may be any of `frames`.
  std::vector<Variable> visible(Address iseq, Address environment,
                                std::span<const SampledFrame> frames);

  // What a Proc or a Binding has captured.
  std::vector<Variable> captured_by(Address block);

  // Nothing unless it has a required one.
  std::optional<Variable> first_parameter(Address iseq, Address environment);

  // A collection may free code, and give its address to other code.
  void forget_code() { names_.clear(); }

  // By their places in an environment. Ruby's own are empty.
  const std::vector<std::string>& names_in(Address iseq);

 private:
  Address block_given(Address environment) const;

  ValueReader& reader_;
  const Objects& objects_;
  std::unordered_map<Address, std::vector<std::string>> names_;  // by code
};

}  // namespace biopsy::ruby
