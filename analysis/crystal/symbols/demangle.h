#pragma once

#include <string>
#include <string_view>

namespace biopsy::crystal {

// A symbol as the source would name it: "*Channel(Int32)@Channel(T)#receive:Int32" is
// "Channel(Int32)#receive", "*Fiber::yield:Nil" is "Fiber.yield", and a block is "->" as in
// Crystal's own backtraces. Other languages' symbols are left alone.
std::string demangle(std::string_view symbol);

// The parts of a method's symbol, as it spells them. Those that it lacks are empty.
struct Signature {
  std::string_view receiver;
  bool of_instance = false;
  std::string_view name;
  std::string_view arguments;  // "String, Int32"
  std::string_view result;
};

Signature signature_of(std::string_view symbol);

// Some linkers cut the symbol of an inherited or generic method after its receiver.
bool is_cut(std::string_view symbol);

// The name of such a symbol, given the `method` that DWARF has. Neither says whether it is a class
// method, so unless its name does, it gets a mark of its own: "Channel(Int32):receive".
std::string demangle_cut(std::string_view symbol, std::string_view method);

}  // namespace biopsy::crystal
