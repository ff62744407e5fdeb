#include "profile/formats/speedscope/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/json.h"
#include "profile/formats/units.h"

namespace biopsy::speedscope {
namespace {

double amount_of(const JsonValue& value) {
  if (!is_amount(value.number())) value.fail("is negative or too large");
  return value.number();
}

std::string label_of(std::string_view text) {
  return std::string(prefix_of(text, 256));
}

// A list that has an item for each sample.
std::vector<JsonValue> column(const std::optional<JsonValue>& list, size_t samples) {
  if (!list) return {};
  std::vector<JsonValue> items = list->items();
  if (items.size() != samples) {
    list->fail(fmt::format("has {} for {}", format_count(items.size(), "item"),
                           format_count(samples, "sample")));
  }
  return items;
}

class Reader {
 public:
  Reader(const JsonValue& root, Monitor& monitor)
      : root_(root), ours_(root.find("biopsy")), monitor_(monitor) {}

  Recording read() && {
    const std::vector<JsonValue> parts = root_["profiles"].items();
    const std::optional<JsonValue> active = root_.find("activeProfileIndex");
    const Measure measure = parts.empty()
                                ? kSampleCount
                                : unit_of(parts[active ? active->index(parts.size()) : 0]).measure;
    std::vector<Measure> measures{measure};
    if (!parts.empty() && ours_ && parts[0].find("calls")) {
      measures.push_back({kCallsMeasure, "count"});
    }
    profile_ = Profile(std::move(measures));
    read_frames();
    has_owners_ = ours_ ? std::ranges::any_of(parts, names_owner) : parts.size() > 1;

    size_t left_out = 0;
    for (const JsonValue& part : parts) {
      const ScaledMeasure unit = unit_of(part);
      scale_ = unit.scale;
      if (unit.measure.unit == measure.unit) {
        read_part(part);
      } else {
        ++left_out;
      }
    }
    if (left_out > 0) {
      recording_.notes.push_back(
          fmt::format("Left out for another unit: {}.", format_count(left_out, "profile")));
    }
    if (ours_) read_our_keys();
    return std::move(recording_);
  }

 private:
  static bool names_owner(const JsonValue& part) {
    return part.find("process") || part.find("thread") || part.find("fibers");
  }

  ScaledMeasure unit_of(const JsonValue& part) const {
    return measure_from_file(ours_ ? ours_->text_at("measure") : "", part.text_at("unit"));
  }

  void read_our_keys() {
    recording_.mode = mode_from_file(ours_->text_at("mode"));
    recording_.period = duration_from_file(ours_->number_at("period_ns"));
    profile_.duration = duration_from_file(ours_->number_at("duration_ns")).value_or(Duration());
    if (counts_calls(profile_)) recording_.method = Recording::Method::kExact;
  }

  void read_frames() {
    for (const JsonValue& frame : root_["shared"]["frames"].items()) {
      frames_.push_back(profile_.intern(frame_from_file(frame["name"].text(), frame.text_at("file"),
                                                        rounded(frame.number_at("line")),
                                                        rounded(frame.number_at("col")))));
    }
  }

  void read_part(const JsonValue& part) {
    owner_ = {.process = label_of(ours_ ? part.text_at("process") : ""),
              .thread = label_of(part.text_at(ours_ ? "thread" : "name"))};
    const std::string_view type = part["type"].text();
    if (type == "sampled") return read_samples(part);
    if (type == "evented") return read_events(part);
    part["type"].fail(R"(is neither "sampled" nor "evented")");
  }

  void read_samples(const JsonValue& part) {
    const std::vector<JsonValue> samples = part["samples"].items();
    const std::vector<JsonValue> weights = column(part["weights"], samples.size());
    const auto fibers = column(ours_ ? part.find("fibers") : std::nullopt, samples.size());
    const auto calls =
        column(counts_calls(profile_) ? part.find("calls") : std::nullopt, samples.size());
    for (size_t index = 0; index < samples.size(); ++index) {
      monitor_.check();
      StackId stack = kEmptyStack;
      for (const JsonValue& frame : samples[index].items()) {
        stack = extend_within_bounds(profile_, stack, frames_[frame.index(frames_.size())]);
      }
      if (!fibers.empty()) owner_.fiber = label_of(fibers[index].text());
      add(stack, amount_of(weights[index]));
      if (!calls.empty() && stack != kEmptyStack) profile_.add(stack, 1, amount_of(calls[index]));
    }
  }

  void read_events(const JsonValue& part) {
    recording_.method = Recording::Method::kExact;
    StackId stack = kEmptyStack;
    std::optional<double> before;
    const auto advance = [&](const JsonValue& time) {
      const double passed = time.number() - before.value_or(time.number());
      if (!is_amount(passed)) time.fail("is not in order of time");
      add(stack, passed);
      before = time.number();
    };
    for (const JsonValue& event : part["events"].items()) {
      monitor_.check();
      advance(event["at"]);
      const FrameId frame = frames_[event["frame"].index(frames_.size())];
      const std::string_view type = event["type"].text();
      if (type == "O") {
        stack = extend_within_bounds(profile_, stack, frame);
      } else if (type != "C") {
        event["type"].fail(R"(is neither "O" nor "C")");
      } else if (stack == kEmptyStack || profile_.top_of(stack) != frame) {
        event.fail("closes a frame that is not the innermost open one");
      } else {
        stack = profile_.caller_of(stack);
      }
    }
    if (stack != kEmptyStack) advance(part["endValue"]);
  }

  // Without a frame, nothing ran.
  void add(StackId stack, double weight) {
    if (stack == kEmptyStack || weight == 0) return;
    if (!has_owners_) return profile_.add(stack, 0, weight * scale_);
    profile_.add_owned(profile_.intern_owner(owner_), stack, weight * scale_);
  }

  JsonValue root_;
  std::optional<JsonValue> ours_;  // the keys that we add
  Monitor& monitor_;
  Recording recording_;
  Profile& profile_ = recording_.profile;
  std::vector<FrameId> frames_;
  bool has_owners_ = false;
  Owner owner_;
  double scale_ = 1;
};

}  // namespace

bool recognizes(std::string_view bytes) {
  constexpr std::string_view kSchema = "https://www.speedscope.app/file-format-schema.json";
  return (has_json_key(bytes, "$schema") && bytes.find(kSchema) != std::string_view::npos) ||
         (has_json_key(bytes, "shared") && has_json_key(bytes, "profiles"));
}

Recording read(std::string_view bytes, Monitor& monitor) {
  const JsonDocument document(bytes);
  return Reader(document.root(), monitor).read();
}

}  // namespace biopsy::speedscope
