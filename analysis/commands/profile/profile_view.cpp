#include "commands/profile/profile_view.h"

#include "base/error.h"
#include "commands/cli/shared_options.h"

namespace biopsy {
namespace {

using Split = ProfileFilter::Split;

constexpr Option kBy{"by", Option::Kind::kText, "WHAT",
                     "split by request, fiber, thread or process"};
constexpr Option kFunction{"function", Option::Kind::kText, "METHOD",
                           "show this method's callers and callees"};

Split split_named(const std::optional<std::string>& name) {
  if (!name) return Split::kNone;
  if (name == "request") return Split::kRequest;
  if (name == "fiber") return Split::kFiber;
  if (name == "thread") return Split::kThread;
  if (name == "process") return Split::kProcess;
  throw UsageError("profile: --by takes request, fiber, thread or process.");
}

}  // namespace

std::vector<Option> profile_view_options(std::vector<Option> own) {
  own.insert(own.end(), {options::kFocus, options::kWithoutGc, kBy, kFunction, options::kInverted,
                         options::kCount});
  return own;
}

std::vector<Format> profile_exports() {
  return {Format::kSvg,   Format::kHtml,       Format::kFolded,
          Format::kPprof, Format::kSpeedscope, Format::kCallgrind};
}

ProfileReport::View profile_view(const Arguments& arguments) {
  return {.filter = {.focus = arguments.text(options::kFocus).value_or(""),
                     .without_collector = arguments.has(options::kWithoutGc),
                     .split = split_named(arguments.text(kBy))},
          .function = arguments.text(kFunction).value_or(""),
          .inverted = arguments.has(options::kInverted),
          .most_rows = arguments.number(options::kCount)};
}

}  // namespace biopsy
