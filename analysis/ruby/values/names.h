#pragma once

#include "ruby/values/objects.h"

namespace biopsy::ruby {

// The names of symbols, classes and methods. Each is empty where it cannot be read.
class Names {
 public:
  Names(const Objects& objects, Address vm, Address symbols)
      : objects_(objects), at_(objects.layout()), vm_(vm), symbols_(symbols) {}

  std::string of_id(uint64_t id) const;

  // The String behind that name. It may throw an Error.
  Address string_of_id(uint64_t id) const;

  // Empty for an anonymous class too.
  std::string of_class(Address klass) const;

  // Also for a class within an anonymous one: "#<Class:0x…>::Item".
  std::string path_of_class(Address klass) const;

  // Of a method entry: "pop".
  std::string of_method(Address method) const;

  // What comes before that name: "Thread::Queue#", or "IO." for a class method.
  std::string owner_of_method(Address method) const;
  std::string prefix_of_owner(Address owner) const;

 private:
  Address class_member(Address klass, int32_t member, std::string_view variable) const;

  const Objects& objects_;
  const Layout& at_;
  Address vm_;
  Address symbols_;
};

}  // namespace biopsy::ruby
