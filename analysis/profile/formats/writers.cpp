#include "profile/formats/writers.h"

namespace biopsy {

std::vector<ProfileRow> rows_of(const Profile& profile) {
  static const Owner kNobody;
  std::vector<ProfileRow> rows;
  const Profile::Shares& shares = profile.shares();
  for (const StackId stack : profile.weighted_stacks()) {
    const size_t first = rows.size();
    for (auto share = shares.lower_bound({stack, 0});
         share != shares.end() && share->first.first == stack; ++share) {
      rows.push_back(
          {stack, &profile.owner(share->first.second), share->second, rows.size() == first});
    }
    if (rows.size() == first) rows.push_back({stack, &kNobody, profile.values(stack)[0]});
  }
  return rows;
}

}  // namespace biopsy
