#include <fmt/core.h>

#include "base/text.h"
#include "profile/formats/folded/reader.h"
#include "profile/formats/units.h"
#include "profile/formats/writers.h"

namespace biopsy {
namespace {

// Without its line, or a viewer would split a function into a box for each.
std::string text_of(const Frame& frame) {
  std::string text = folded_frame(name_of(frame));
  if (frame.file.empty()) return text;
  return fmt::format("{}{}{}{}", text, folded::kSeparator, folded_frame(frame.file),
                     folded::looks_like_path(frame.file) ? "" : ":0");
}

}  // namespace

std::string folded_frame(std::string_view untrusted) {
  std::string text = folded::replace_all(folded::replace_all(printable(untrusted), ";", "\\x3b"),
                                         folded::kSeparator, folded::kEscapedSeparator);
  if (folded::is_comment(trim(text))) text.replace(text.find('#'), 1, "\\x23");
  return text;
}

void write_folded_unit(const Measure& measure, Sink& out) {
  out.write(fmt::format("{}{}: {} in {}) 0\n", folded::kUnitLineStart, kProfileFileVersion,
                        folded_frame(measure.name), measure.unit));
}

void write_folded_profile(const Recording& recording, Sink& out) {
  const Profile& profile = recording.profile;
  std::vector<std::string> texts;
  texts.reserve(profile.frame_count());
  for (FrameId id = 0; id < profile.frame_count(); ++id)
    texts.push_back(text_of(profile.frame(id)));

  std::map<std::string, double> weights;
  for (const StackId stack : profile.weighted_stacks()) {
    const std::vector<FrameId> frames = profile.frames_of(stack);
    std::string line;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      line.append(line.empty() ? "" : ";").append(texts[*frame]);
    }
    weights[line.empty() ? kUnknownCallersFrame.function : line] += profile.values(stack)[0];
  }
  std::erase_if(weights, [](const auto& entry) { return rounded(entry.second) == 0; });

  // An empty file could not be told from a failure.
  const Measure& measure = profile.measures()[0];
  if (!counts_samples(measure) || weights.empty()) write_folded_unit(measure, out);
  for (const auto& [line, weight] : weights) {
    out.write(fmt::format("{} {}\n", line, rounded(weight)));
  }
}

}  // namespace biopsy
