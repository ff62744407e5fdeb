#pragma once

#include <string>

#include "support/json.h"

namespace biopsy::test {

// The notes of a command's JSON, one a line.
inline std::string notes_of(const Json& answer) {
  std::string notes;
  for (const Json& note : answer["notes"].items()) notes += note.text() + "\n";
  return notes;
}

// In a profile or one of its groups, over every row with that name.
inline double total_of(const Json& profile, const std::string& function) {
  double total = 0;
  for (const Json& row : profile["functions"].items()) {
    if (!row["function"].is_null() && row["function"].text() == function) {
      total += row["total"].number();
    }
  }
  return total;
}

}  // namespace biopsy::test
