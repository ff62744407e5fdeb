#include "profile/formats/foreign/vernier_reader.h"

#include "base/text.h"
#include "profile/formats/json.h"
#include "profile/formats/text_budget.h"
#include "profile/formats/units.h"

namespace biopsy {
namespace {

constexpr size_t kLongestThreadName = 256;

// A table is an object of lists, of one length. One that is left out reads as nulls.
class Column {
 public:
  Column(const JsonValue& table, std::string_view key, size_t length) {
    const std::optional<JsonValue> list = table.find(key);
    if (!list) return;
    items_ = list->items();
    if (items_.size() != length) list->fail("is not as long as its table");
  }

  std::optional<JsonValue> operator[](size_t row) const {
    return items_.empty() || items_[row].is_null() ? std::nullopt : std::optional(items_[row]);
  }

  uint64_t line_at(size_t row) const {
    const std::optional<JsonValue> line = (*this)[row];
    return line ? rounded(line->number()) : 0;
  }

 private:
  std::vector<JsonValue> items_;
};

std::vector<FrameId> read_frames(const JsonValue& thread, Profile& profile) {
  const std::vector<JsonValue> strings = thread["stringArray"].items();
  const auto text_of = [&](const JsonValue& index) {
    return strings[index.index(strings.size())].text();
  };
  const std::vector<JsonValue> names = thread["funcTable"]["name"].items();
  const Column files(thread["funcTable"], "fileName", names.size());
  const Column first_lines(thread["funcTable"], "lineNumber", names.size());
  const std::vector<JsonValue> functions = thread["frameTable"]["func"].items();
  const Column lines(thread["frameTable"], "line", functions.size());

  std::vector<FrameId> frames;
  TextBudget budget;
  for (size_t row = 0; row < functions.size(); ++row) {
    const size_t function = functions[row].index(names.size());
    const std::optional<JsonValue> file = files[function];
    std::string_view path = file ? text_of(*file) : "";
    if (path == "<cfunc>") path = "";
    const uint64_t line =
        lines.line_at(row) != 0 ? lines.line_at(row) : first_lines.line_at(function);
    Frame frame = frame_from_file(text_of(names[function]), path, path.empty() ? 0 : line);
    budget.spend(frame);
    frames.push_back(profile.intern(std::move(frame)));
  }
  return frames;
}

// A stack's callers come before it.
std::vector<StackId> read_stacks(const JsonValue& thread, Profile& profile) {
  const std::vector<FrameId> frames = read_frames(thread, profile);
  const std::vector<JsonValue> tops = thread["stackTable"]["frame"].items();
  const Column callers(thread["stackTable"], "prefix", tops.size());
  std::vector<StackId> stacks;
  for (size_t row = 0; row < tops.size(); ++row) {
    const std::optional<JsonValue> caller = callers[row];
    stacks.push_back(extend_within_bounds(profile,
                                          caller ? stacks[caller->index(row)] : kEmptyStack,
                                          frames[tops[row].index(frames.size())]));
  }
  return stacks;
}

void read_thread(const JsonValue& thread, Profile& profile) {
  const std::vector<StackId> stacks = read_stacks(thread, profile);
  const std::string name(prefix_of(thread.text_at("name"), kLongestThreadName));
  const OwnerId owner = profile.intern_owner({.thread = name});
  const std::vector<JsonValue> samples = thread["samples"]["stack"].items();
  const Column weights(thread["samples"], "weight", samples.size());
  for (size_t row = 0; row < samples.size(); ++row) {
    const std::optional<JsonValue> weight = weights[row];
    if (weight && !is_amount(weight->number())) weight->fail("is negative or too large");
    const StackId stack = samples[row].is_null()
                              ? profile.extend(kEmptyStack, profile.intern(kUnknownCallersFrame))
                              : stacks[samples[row].index(stacks.size())];
    profile.add_owned(owner, stack, weight ? weight->number() : 1);
  }
}

}  // namespace

bool is_vernier(std::string_view bytes) {
  return has_json_key(bytes, "preprocessedProfileVersion") ||
         (has_json_key(bytes, "product") && bytes.find("Ruby/Vernier") != std::string_view::npos);
}

// The file's `interval` is always 1, whatever the rate was, so the samples have no period.
Recording read_vernier(std::string_view bytes, Monitor& monitor) {
  const JsonDocument document(bytes);
  const std::vector<JsonValue> threads = document.root()["threads"].items();
  Recording recording;
  if (!threads.empty() && threads[0]["samples"].text_at("weightType") == "bytes") {
    recording.profile = Profile({measure_from_file("", "bytes").measure});
  } else {
    recording.mode = "wall";
  }
  for (const JsonValue& thread : threads) {
    monitor.check();
    read_thread(thread, recording.profile);
  }
  return recording;
}

}  // namespace biopsy
