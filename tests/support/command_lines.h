#pragma once

#include <doctest/doctest.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// A debugger gives both streams as one.
inline void check_refused(const Outcome& outcome, const std::string& cause) {
  CHECK(outcome.exit_code == 1);
  CHECK_CONTAINS(outcome.out + outcome.err, cause);
}

}  // namespace biopsy::test
