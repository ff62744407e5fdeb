#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "profile/formats/foreign/foreign_readers.h"
#include "profile/formats/json.h"

namespace biopsy {
namespace {

constexpr double kNanosecondsPerMicrosecond = 1e3;
constexpr double kLatestTime = 0x1p53;  // microseconds; in nanoseconds it still fits a Duration

// Other URLs stay as they are.
std::string path_of(std::string_view url) {
  constexpr std::string_view kScheme = "file://";
  if (!url.starts_with(kScheme)) return std::string(url);
  std::string path;
  for (size_t at = kScheme.size(); at < url.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = url.data() + at + 1;
    const bool is_escape = url[at] == '%' && at + 2 < url.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += is_escape ? static_cast<char>(byte) : url[at];
    if (is_escape) at += 2;
  }
  return path;
}

// A callFrame counts lines and columns from zero. The older form has them in the node, from one.
Frame frame_of(const JsonValue& node) {
  const std::optional<JsonValue> call_frame = node.find("callFrame");
  const JsonValue& fields = call_frame ? *call_frame : node;
  const auto position = [&](std::string_view key) -> uint64_t {
    const std::optional<JsonValue> given = fields.find(key);
    const double number = given ? given->number() + (call_frame ? 1 : 0) : 0;
    return static_cast<uint64_t>(std::clamp<double>(number, 0, UINT32_MAX));
  };
  std::string name(fields["functionName"].text());
  const std::string path = path_of(fields.text_at("url"));
  if (path.empty() && name == "(garbage collector)") return kCollectorFrame;
  const uint64_t line = path.empty() ? 0 : position("lineNumber");
  // Without the line, all the callbacks of a file would be one function.
  if (name.empty()) name = line == 0 ? "(anonymous)" : fmt::format("(anonymous):{}", line);
  return frame_from_file(name, path, line, line == 0 ? 0 : position("columnNumber"));
}

double checked_time(const JsonValue& source, double microseconds) {
  if (std::abs(microseconds) > kLatestTime / 2) source.fail("is not a plausible time");
  return microseconds;
}

class CpuProfile {
 public:
  CpuProfile(const JsonValue& root, Monitor& monitor) : root_(root), monitor_(monitor) {
    recording_.profile = Profile({kTime});
    recording_.mode = "wall";
  }

  Recording read() && {
    const std::optional<JsonValue> head = root_.find("head");
    if (head) {
      add_nested(*head, kNone);
    } else {
      add_listed(root_["nodes"].items());
    }
    make_stacks();

    const double unit = head ? 1e6 : 1;  // the older form has seconds here
    start_ = checked_time(root_["startTime"], root_["startTime"].number() * unit);
    end_ = checked_time(root_["endTime"], root_["endTime"].number() * unit);
    if (end_ < start_) root_["endTime"].fail("is before startTime");

    const std::optional<JsonValue> listed = root_.find("samples");
    const std::vector<JsonValue> samples = listed ? listed->items() : std::vector<JsonValue>();
    const uint64_t count = samples.empty() ? add_hit_counts() : add_samples(samples);
    const double nanoseconds = (end_ - start_) * kNanosecondsPerMicrosecond;
    recording_.samples = count;
    recording_.profile.duration = Duration(std::llround(nanoseconds));
    if (count > 0) recording_.period = Duration(std::llround(nanoseconds / count));
    return std::move(recording_);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Node {
    JsonValue json;
    size_t parent = kNone;
    std::optional<StackId> stack;
  };

  void add_node(const JsonValue& json, size_t parent) {
    const std::optional<JsonValue> id = json.find("id");
    if (id && !indexes_.emplace(id->whole(), nodes_.size()).second) id->fail("is used twice");
    nodes_.push_back({json, parent});
  }

  // The JSON parser bounds the depth.
  void add_nested(const JsonValue& json, size_t parent) {
    const size_t index = nodes_.size();
    add_node(json, parent);
    if (const std::optional<JsonValue> children = json.find("children")) {
      for (const JsonValue& child : children->items()) add_nested(child, index);
    }
  }

  // A node names its children, or its parent, or both.
  void add_listed(const std::vector<JsonValue>& list) {
    for (const JsonValue& json : list) add_node(json, kNone);
    for (size_t index = 0; index < list.size(); ++index) {
      if (const auto parent = list[index].find("parent")) link(index_of(*parent), index, *parent);
      if (const auto children = list[index].find("children")) {
        for (const JsonValue& child : children->items()) link(index, index_of(child), child);
      }
    }
  }

  void link(size_t parent, size_t child, const JsonValue& source) {
    size_t& known = nodes_[child].parent;
    if (known != kNone && known != parent) source.fail("gives a node a second parent");
    known = parent;
  }

  size_t index_of(const JsonValue& id) const {
    const auto found = indexes_.find(id.whole());
    if (found == indexes_.end()) id.fail("is not the id of a node");
    return found->second;
  }

  void make_stacks() {
    Profile& profile = recording_.profile;
    for (size_t first = 0; first < nodes_.size(); ++first) {
      monitor_.check();
      std::vector<size_t> waiting;  // innermost first
      size_t at = first;
      for (; at != kNone && !nodes_[at].stack; at = nodes_[at].parent) {
        if (waiting.size() == nodes_.size()) nodes_[at].json.fail("is its own ancestor");
        waiting.push_back(at);
      }
      StackId stack = at == kNone ? kEmptyStack : *nodes_[at].stack;
      for (; !waiting.empty(); waiting.pop_back()) {
        Node& node = nodes_[waiting.back()];
        Frame frame = frame_of(node.json);
        if (node.parent != kNone || frame.function != "(root)") {
          stack = extend_within_bounds(profile, stack, profile.intern(std::move(frame)));
        }
        node.stack = stack;
      }
    }
  }

  void add_time(const Node& node, double microseconds) {
    Profile& profile = recording_.profile;
    StackId stack = *node.stack;
    if (stack == kEmptyStack) stack = profile.extend(stack, profile.intern({"(program)"}));
    profile.add(stack, 0, microseconds * kNanosecondsPerMicrosecond);
  }

  uint64_t add_hit_counts() {
    std::vector<uint64_t> hits;
    uint64_t sum = 0;
    for (const Node& node : nodes_) {
      const std::optional<JsonValue> count = node.json.find("hitCount");
      hits.push_back(count ? count->whole() : 0);
      if (hits.back() > UINT32_MAX) count->fail("is too large");
      sum += hits.back();
    }
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (hits[index] > 0) add_time(nodes_[index], (end_ - start_) * hits[index] / sum);
    }
    return sum;
  }

  // A sample lasts until the next in time, which a negative delta puts earlier in the file.
  uint64_t add_samples(const std::vector<JsonValue>& samples) {
    const std::vector<double> times = times_of(samples.size());
    std::vector<std::pair<double, size_t>> timed;
    timed.reserve(samples.size());
    for (size_t index = 0; index < samples.size(); ++index) {
      timed.emplace_back(times[index], index_of(samples[index]));
    }
    std::ranges::stable_sort(timed, {}, &std::pair<double, size_t>::first);
    for (size_t index = 0; index < timed.size(); ++index) {
      const auto [time, node] = timed[index];
      const double next = index + 1 < timed.size() ? timed[index + 1].first : std::max(end_, time);
      add_time(nodes_[node], next - time);
    }
    return samples.size();
  }

  std::vector<double> times_of(size_t count) const {
    const std::optional<JsonValue> deltas = root_.find("timeDeltas");
    const std::optional<JsonValue> given = deltas ? deltas : root_.find("timestamps");
    std::vector<double> times;
    if (!given) {
      while (times.size() < count) times.push_back(start_ + (end_ - start_) * times.size() / count);
      return times;
    }
    double time = start_;
    for (const JsonValue& item : given->items()) {
      time = checked_time(item, item.number() + (deltas ? time : 0));
      times.push_back(time);
    }
    if (times.size() < count) given->fail("is shorter than samples");
    return times;
  }

  JsonValue root_;
  Monitor& monitor_;
  Recording recording_;
  std::vector<Node> nodes_;
  std::map<uint64_t, size_t> indexes_;  // in nodes_, by id
  double start_ = 0;                    // microseconds, like every time here
  double end_ = 0;
};

}  // namespace

bool is_cpuprofile(std::string_view bytes) {
  // A timeline and a heap profile hold the same nodes, in other shapes.
  if (has_json_key(bytes, "traceEvents") || has_json_key(bytes, "selfSize")) return false;
  return has_json_key(bytes, "functionName") &&
         (has_json_key(bytes, "nodes") || has_json_key(bytes, "head"));
}

Recording read_cpuprofile(std::string_view bytes, Monitor& monitor) {
  const JsonDocument document(bytes);
  return CpuProfile(document.root(), monitor).read();
}

}  // namespace biopsy
