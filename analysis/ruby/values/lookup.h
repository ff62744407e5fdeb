#pragma once

#include "base/monitor.h"
#include "ruby/values/printer.h"

namespace biopsy::ruby {

// The value at an address, or of a name as `heap leaks` gives it. Either may be followed by steps
// such as ".@items", "::Inner", "[3]" and "[:key]". Throws an Error that says where it went astray.
// `target` is the memory that the reader's is a cache of.
Address look_up(const Memory& target, ValueReader& reader, const std::string& name,
                Monitor& monitor);

}  // namespace biopsy::ruby
