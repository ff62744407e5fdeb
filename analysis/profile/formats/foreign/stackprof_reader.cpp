#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/foreign/foreign_readers.h"
#include "profile/formats/foreign/marshal_input.h"
#include "profile/formats/json.h"
#include "profile/formats/listed_graph.h"
#include "profile/formats/text_budget.h"

namespace biopsy {
namespace {

using Kind = ValueTree::Kind;
using Value = ValueTree::Value;

constexpr std::string_view kMarshalSignature = "\x04\x08";

constexpr std::string_view kUnnamed = "(unknown)";
constexpr int64_t kIdOfCollector = 1;

// stackprof keeps this many of a stack's innermost frames.
constexpr size_t kCutDepth = 2048;

ValueTree::Id copy_json(const JsonValue& json, ValueTree& tree) {
  constexpr size_t kPlace = ValueTree::kNowhere;
  if (json.is_text()) return tree.add_text(kPlace, json.text());
  if (json.is_number()) {
    const double number = json.number();
    if (std::abs(number) >= 0x1p63 || number != std::floor(number)) {
      return tree.add_real(kPlace, number);
    }
    return tree.add_integer(kPlace, static_cast<int64_t>(number));
  }
  std::vector<ValueTree::Id> items;
  if (json.is_array()) {
    for (const JsonValue& item : json.items()) items.push_back(copy_json(item, tree));
    return tree.add_container(kPlace, Kind::kList, items);
  }
  if (!json.is_object()) return tree.add_nothing(kPlace);
  for (const auto& [key, value] : json.fields()) {
    items.push_back(tree.add_text(kPlace, key));
    items.push_back(copy_json(value, tree));
  }
  return tree.add_container(kPlace, Kind::kMap, items);
}

// A frame's id is an address, which JSON spells out in a key, or else the digest of a merged dump.
using FrameKey = std::pair<int64_t, std::string_view>;

std::optional<FrameKey> key_of(Value id) {
  if (id.is(Kind::kInteger)) return FrameKey(id.integer(""), "");
  if (!id.is(Kind::kText)) return std::nullopt;
  const std::string_view text = id.text("");
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  return is_number ? FrameKey(number, "") : FrameKey(0, text);
}

uint32_t line_of(Value line) {
  if (!line.is(Kind::kInteger)) return 0;
  return static_cast<uint32_t>(std::clamp<int64_t>(line.integer(""), 0, UINT32_MAX));
}

class Dump {
 public:
  Dump(Value root, Monitor& monitor) : root_(root), monitor_(monitor) {}

  Recording read() && {
    read_frames(root_.at("frames", "the dump"));
    const std::optional<Value> raw = root_.find("raw");
    Recording recording = raw && raw->list_size("raw") > 0 ? from_stacks(*raw) : from_graph();
    describe(recording);
    if (flaws_ > 0) {
      monitor_.warn(fmt::format("the stackprof file does not name {}, shown as {}.",
                                format_count(flaws_, "frame"), kUnnamed));
    }
    return recording;
  }

 private:
  struct Entry {
    Frame frame;
    Value details;
    std::string place;  // for messages
  };

  void read_frames(Value frames) {
    for (size_t index = 0; index < frames.map_size("frames"); ++index) {
      const std::optional<FrameKey> key = key_of(frames.key(index));
      if (!key) frames.key(index).refuse("a key of frames", "is not a frame's id");
      const std::string place = key->second.empty()
                                    ? fmt::format("frames.{}", key->first)
                                    : "frames." + printable(prefix_of(key->second, 64));
      if (!indexes_.emplace(*key, entries_.size()).second) {
        frames.key(index).refuse(place, "is listed twice");
      }
      entries_.push_back({frame_of(frames.value(index), place), frames.value(index), place});
      has_collector_ = has_collector_ || entries_.back().frame == kCollectorFrame;
    }
  }

  Frame frame_of(Value details, const std::string& place) {
    details.map_size(place);
    const std::optional<Value> given = details.find("name");
    if (!given) ++flaws_;
    const std::string_view name = given ? given->text(place + ".name") : kUnnamed;
    const std::optional<Value> file = details.find("file");
    const std::string_view path = file ? file->text(place + ".file") : "";
    if (path.empty() && (name == "(marking)" || name == "(sweeping)")) return kCollectorFrame;
    if (path.empty() || path == "<cfunc>") return frame_from_file(name, "");
    const std::optional<Value> line = details.find("line");
    return frame_from_file(name, path, line ? line_of(*line) : 0);
  }

  std::optional<uint32_t> index_of(Value id) const {
    const std::optional<FrameKey> key = key_of(id);
    const auto found = key ? indexes_.find(*key) : indexes_.end();
    return found == indexes_.end() ? std::nullopt : std::optional(found->second);
  }

  // stackprof can write a stack with an id that it leaves out of its frames.
  uint32_t index_in_stack(Value id, size_t at) {
    if (const std::optional<uint32_t> index = index_of(id)) return *index;
    const std::optional<FrameKey> key = key_of(id);
    if (!key) id.refuse(fmt::format("raw[{}]", at), "is not a frame's id");
    const bool is_collector = *key == FrameKey(kIdOfCollector, "");
    if (is_collector) {
      monitor_.warn(
          "the stackprof file lacks the frame of its garbage collections, which was added.");
    } else {
      ++flaws_;
    }
    entries_.push_back({is_collector ? kCollectorFrame : frame_from_file(kUnnamed, ""), id, ""});
    return indexes_[*key] = entries_.size() - 1;
  }

  // Each run of equal samples is its depth, that many ids from the outermost on, and its length.
  // Since 0.2.26, raw_lines has the line of each id in the same place.
  Recording from_stacks(Value raw) {
    const size_t size = raw.list_size("raw");
    const std::optional<Value> lines = root_.find("raw_lines");
    if (lines && lines->list_size("raw_lines") != size) {
      lines->refuse("raw_lines", "is not as long as raw");
    }
    Recording recording;
    Profile& profile = recording.profile;
    double counted = 0;
    for (size_t at = 0; at < size; ++at) {
      monitor_.check();
      const std::string place = fmt::format("raw[{}]", at);
      const auto depth = static_cast<size_t>(raw.item(at).count(place));
      if (depth + 2 > size - at) raw.item(at).refuse(place, "starts a stack that passes raw's end");
      StackId stack = kEmptyStack;
      if (depth == 0 || depth == kCutDepth) {
        stack = profile.extend(stack, profile.intern(kUnknownCallersFrame));
      }
      for (const size_t end = ++at + depth; at < end; ++at) {
        stack = extend(profile, stack, index_in_stack(raw.item(at), at),
                       lines ? line_of(lines->item(at)) : 0);
      }
      const double count = raw.item(at).count(fmt::format("raw[{}]", at));
      profile.add(stack, 0, count);
      counted += count;
    }
    for (const auto& [frame, count] : unlisted_samples(counted)) {
      profile.add(profile.extend(kEmptyStack, profile.intern(frame)), 0, count);
    }
    return recording;
  }

  StackId extend(Profile& profile, StackId caller, uint32_t index, uint32_t line) {
    const Frame& listed = entries_[index].frame;
    if (listed.file.empty()) line = 0;
    const auto [entry, is_new] = frame_ids_.try_emplace({index, line});
    if (is_new) {
      Frame frame = listed;
      if (line != 0) frame.line = line;
      budget_.spend(frame);
      entry->second = profile.intern(std::move(frame));
    }
    // The collector's phases are frames under its own.
    const bool repeats = caller != kEmptyStack && profile.top_of(caller) == entry->second;
    if (repeats && listed == kCollectorFrame) return caller;
    return extend_within_bounds(profile, caller, entry->second);
  }

  Recording from_graph() {
    ListedGraph graph;
    double counted = 0;
    for (const auto& [frame, details, place] : entries_) {
      const double self = details.at("samples", place).count(place + ".samples");
      const double total = details.at("total_samples", place).count(place + ".total_samples");
      graph.add_function({frame, self, total});
      counted += self;
    }
    for (uint32_t caller = 0; caller < entries_.size(); ++caller) {
      monitor_.check();
      const std::optional<Value> edges = entries_[caller].details.find("edges");
      const std::string place = entries_[caller].place + ".edges";
      for (size_t edge = 0; edges && edge < edges->map_size(place); ++edge) {
        const std::optional<uint32_t> callee = index_of(edges->key(edge));
        const double count = edges->value(edge).count(place);
        if (!callee) ++flaws_;
        graph.add_call(
            {caller,
             callee ? *callee : graph.add_function({frame_from_file(kUnnamed, ""), 0, count}),
             count});
      }
    }
    for (const auto& [frame, count] : unlisted_samples(counted)) {
      graph.add_function({frame, count, count});
    }
    return std::move(graph).finish(kSampleCount);
  }

  double count_at(std::string_view key) const {
    const std::optional<Value> value = root_.find(key);
    return value ? value->count(key) : 0;
  }

  // The dump's sum includes samples without Ruby frames, and the collector's, which old versions
  // give no frame.
  std::map<Frame, double> unlisted_samples(double counted) const {
    const double missing = count_at("samples") - counted;
    if (missing <= 0) return {};
    const double collecting = has_collector_ ? 0 : std::min(missing, count_at("gc_samples"));
    std::map<Frame, double> samples;
    if (collecting > 0) samples[kCollectorFrame] = collecting;
    if (missing > collecting) samples[kUnknownCallersFrame] = missing - collecting;
    return samples;
  }

  void describe(Recording& recording) const {
    constexpr double kLongestInterval = 1e6;  // microseconds; stackprof refuses more
    const std::string_view mode = root_.at("mode", "the dump").text("mode");
    const std::optional<Value> given = root_.find("interval");
    const double interval = given ? given->number("interval") : 0;
    if (mode == "cpu" || mode == "wall") {
      recording.mode = mode;
      if (interval >= 1 && interval <= kLongestInterval) {
        recording.period = Duration(std::llround(interval * 1000));
      }
    } else if (mode == "object") {
      recording.notes.push_back(
          interval > 1
              ? fmt::format("A sample stands for {} allocated objects, not time.", interval)
              : "A sample is an allocated object, not time.");
    } else if (mode == "custom") {
      recording.notes.emplace_back("The program chose when to take samples, so they are not time.");
    } else {
      recording.notes.push_back(fmt::format(
          "The mode \"{}\" is unknown, so samples may not be time.", prefix_of(mode, 40)));
    }
    // In object mode, those between two samples count as missed.
    if (const double missed = count_at("missed_samples"); missed > 0 && mode != "object") {
      recording.notes.push_back(fmt::format("stackprof missed {:.0f} more samples.", missed));
    }
  }

  Value root_;
  Monitor& monitor_;
  std::vector<Entry> entries_;
  std::map<FrameKey, uint32_t> indexes_;                        // in entries_
  std::map<std::pair<uint32_t, uint32_t>, FrameId> frame_ids_;  // by index and line
  TextBudget budget_;
  bool has_collector_ = false;
  uint64_t flaws_ = 0;
};

}  // namespace

bool is_stackprof(std::string_view bytes) {
  return bytes.starts_with(kMarshalSignature) || has_json_key(bytes, "missed_samples");
}

Recording read_stackprof(std::string_view bytes, Monitor& monitor) {
  ValueTree tree(bytes.size());
  if (bytes.starts_with(kMarshalSignature)) {
    return Dump(tree[read_ruby_marshal(bytes, tree, monitor)], monitor).read();
  }
  const JsonDocument document(bytes);
  return Dump(tree[copy_json(document.root(), tree)], monitor).read();
}

}  // namespace biopsy
