#pragma once

#include "commands/cli/arguments.h"
#include "report/profile/profile_report.h"

// The options that shape a profile's report, wherever the profile comes from.
namespace biopsy {

namespace options {
inline constexpr Option kFocus{"focus", Option::Kind::kText, "METHOD",
                               "only what runs under this method, such as 'Orders#create'"};
inline constexpr Option kWithoutGc{"without-gc", Option::Kind::kFlag, "",
                                   "leave out the time in the garbage collector"};
inline constexpr Option kInverted{"inverted", Option::Kind::kFlag, "",
                                  "start the flame graph from where the time is spent"};
}  // namespace options

// `own`, then those options.
std::vector<Option> profile_view_options(std::vector<Option> own);

std::vector<Format> profile_exports();

ProfileReport::View profile_view(const Arguments& arguments);

}  // namespace biopsy
