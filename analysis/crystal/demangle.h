#pragma once

#include <string>
#include <string_view>

namespace biopsy::crystal {

// A symbol as the source would name it: "*Channel(Int32)@Channel(T)#receive:Int32" is
// "Channel(Int32)#receive", "*Fiber::yield:Nil" is "Fiber.yield", and a block is "->" as in
// Crystal's own backtraces. Other languages' symbols are left alone.
std::string demangle(std::string_view symbol);

}  // namespace biopsy::crystal
