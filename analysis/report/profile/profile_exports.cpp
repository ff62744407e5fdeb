#include "report/profile/profile_exports.h"

#include "base/error.h"
#include "profile/formats/pprof/writer.h"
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

void write_profile(const Recording& recording, Format format, Sink& out) {
  if (format == Format::kFolded) return write_folded_profile(recording, out);
  if (format == Format::kSpeedscope) return write_speedscope(recording, out);
  if (format == Format::kPprof) return write_pprof(recording, out);
  if (format == Format::kCallgrind) return write_callgrind(recording, out);
  throw Error("a profile cannot be written as " + std::string(name_of(format)) + ".");
}

}  // namespace biopsy
