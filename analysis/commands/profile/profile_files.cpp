#include "commands/cli/invocation.h"
#include "commands/cli/shared_options.h"
#include "commands/profile/profile_view.h"
#include "commands/table.h"
#include "profile/formats/read_profile.h"
#include "report/profile/profile_diff_report.h"

namespace biopsy {
namespace {

constexpr Option kAbsolute{"absolute", Option::Kind::kFlag, "",
                           "compare amounts instead of shares, for two runs of the same work"};

Recording read_operand(const Invocation& invocation, size_t index) {
  return read_profile(invocation.arguments().operands()[index], invocation.monitor());
}

std::unique_ptr<Report> report_file(Invocation& invocation) {
  ProfileReport::View view = profile_view(invocation.arguments());
  return std::make_unique<ProfileReport>(read_operand(invocation, 0), std::move(view));
}

std::unique_ptr<Report> compare_files(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  Recording before = read_operand(invocation, 0);
  return std::make_unique<ProfileDiffReport>(
      std::move(before), read_operand(invocation, 1), profile_view(arguments),
      arguments.has(kAbsolute) ? Comparison::kAmounts : Comparison::kShares);
}

}  // namespace

Command profile_report_command() {
  return {.name = "profile report",
          .operands = "FILE",
          .least_operands = 1,
          .most_operands = 1,
          .summary = "show or convert a saved profile, ours or another tool's",
          .details = R"(
Reads pprof, speedscope, callgrind and folded stacks, stackprof's dumps, Python's
cProfile and the .cpuprofile of Chrome and Node. The format is detected, and
nothing in the file is run.

  biopsy profile report stackprof.dump -o flames.html)",
          .options = profile_view_options({}),
          .exports = profile_exports(),
          .run = report_file};
}

Command profile_diff_command() {
  return {.name = "profile diff",
          .operands = "BEFORE AFTER",
          .least_operands = 2,
          .most_operands = 2,
          .summary = "show what changed between two profiles",
          .details = R"(
Lists how each package's and each function's share has changed, the largest
change first. The flame graph is red where a stack has grown, and blue where it
has shrunk.

  biopsy profile diff monday.pb.gz friday.pb.gz -o change.svg)",
          .options = {kAbsolute, options::kFocus, options::kWithoutGc, options::kInverted,
                      options::kCount},
          .exports = {Format::kSvg, Format::kHtml},
          .run = compare_files};
}

}  // namespace biopsy
