#pragma once

#include <string>
#include <string_view>

namespace biopsy::frameworks {

// Whether it starts as a statement does.
bool is_sql(std::string_view text);

// On one line, with "?" for each literal and without comments, in any common dialect. Where
// dialects disagree on where a literal ends, all the rest is left out.
std::string mask_sql(std::string_view sql);

}  // namespace biopsy::frameworks
