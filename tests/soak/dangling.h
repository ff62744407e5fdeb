#pragma once

#include <string>

namespace biopsy::test {

// How many objects a dump refers to but lacks. It reads the file naively, without biopsy's reader.
size_t missing_objects(const std::string& file);

}  // namespace biopsy::test
