#pragma once

#include "support/process.h"

namespace biopsy::test {

// The words that start tests/programs/canary.rb, whose threads notice any damage.
Words canary_words(const std::string& ruby = "/usr/bin/ruby");

}  // namespace biopsy::test
