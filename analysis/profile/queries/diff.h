#pragma once

#include "profile/queries/packages.h"
#include "profile/recording.h"

namespace biopsy {

// The same function in two deployments, whose folders and gem versions may differ.
std::string identity_of(const Frame& frame);

struct ProfileDiff {
  struct Amounts {
    double self = 0;
    double total = 0;
  };

  struct Row {
    Frame frame;  // of a package, only its name as the function
    Amounts before;
    Amounts after;
  };

  double before = 0;  // the wholes
  double after = 0;

  // What an amount is multiplied by before the two are compared.
  double scale_before = 1;
  double scale_after = 1;

  // The largest change of `self` first, either way.
  std::vector<Row> functions;
  std::vector<Row> packages;

  double change(double from, double to) const { return to * scale_after - from * scale_before; }
};

// kShares compares percentages of each whole; kAmounts needs both to be in one unit.
enum class Comparison : bool { kShares, kAmounts };

ProfileDiff diff_profiles(const Recording& before, const Recording& after, Comparison comparison);

// By stack of `after`: the total of the same stack in `before`.
std::vector<double> totals_before(const Profile& before, const Profile& after);

}  // namespace biopsy
