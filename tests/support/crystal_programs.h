#pragma once

#include <string>

#include "support/process.h"

namespace biopsy::test {

// tests/programs/NAME.cr
std::string crystal_source(const std::string& name);

// The executable that `crystal build FLAGS` makes of it. It is built once for each content of the
// source and kept in the build folder; tests that run at the same time wait for one another.
std::string crystal_program(const std::string& name, const Words& flags = {});

}  // namespace biopsy::test
