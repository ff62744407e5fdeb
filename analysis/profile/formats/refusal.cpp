#include "profile/formats/refusal.h"

#include <fmt/core.h>

#include "base/error.h"
#include "profile/formats/json.h"
#include "profile/formats/lines.h"

namespace biopsy {
namespace {

// Which of our own results this is; empty for any other file.
std::string_view describe_result(std::string_view bytes) {
  if (has_json_key(bytes, "torn_samples")) return "a report from --json, which has no stacks";
  if (has_json_key(bytes, "compared")) return "a report from `profile diff --json`, not a profile";
  if (bytes.starts_with('<') && bytes.find(R"(class="flame")") != std::string_view::npos) {
    return "a flame graph, which is only a picture";
  }
  return {};
}

}  // namespace

void refuse_as_profile(std::string_view bytes, const std::string& name, std::string_view readable) {
  const auto refusal = [&](std::string_view what, const std::string& next_step) {
    return Error(fmt::format("cannot read {}: it is {}.", name, what), next_step);
  };
  if (const std::string_view result = describe_result(bytes); !result.empty()) {
    throw refusal(result,
                  "To read a profile back, save it with -o FILE.pb.gz, .speedscope.json, "
                  ".callgrind or .folded.");
  }
  if (has_json_key(bytes, "memsize")) throw refusal("a heap dump", "Give it to `heap summary`.");
  const std::string formats = fmt::format("These formats can be read: {}.", readable);
  Lines lines(bytes);
  if (!lines.next()) throw refusal("empty", formats);
  throw refusal(fmt::format("not a profile in a known format: {} starts none", lines.quoted()),
                formats);
}

}  // namespace biopsy
