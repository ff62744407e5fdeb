#include "profile/formats/callgrind/reader.h"

#include <fmt/core.h>

#include <cctype>
#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/callgrind/graph.h"
#include "profile/formats/callgrind/header.h"

namespace biopsy::callgrind {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// "(3) name" gives a name a number, and "(3)" stands for it from then on.
class Names {
 public:
  std::string_view resolve(std::string_view text) {
    const size_t close = text.find(')');
    if (!text.starts_with('(') || close == kNowhere) return text;
    const std::optional<uint64_t> id = parse_unsigned(text.substr(1, close - 1));
    if (!id) return text;
    const std::string_view name = trim(text.substr(close + 1));
    if (!name.empty()) return names_[*id] = name;
    // Valgrind itself can use a number that it never names. The number is then the name.
    const auto [known, is_new] = names_.try_emplace(*id, text);
    if (is_new) ++unnamed_;
    return known->second;
  }

  uint64_t unnamed() const { return unnamed_; }

 private:
  std::unordered_map<uint64_t, std::string_view> names_;
  uint64_t unnamed_ = 0;
};

class Reader {
 public:
  Reader(std::string_view bytes, Monitor& monitor) : lines_(bytes), monitor_(monitor) {}

  Recording read() && {
    while (const std::optional<std::string_view> line = lines_.next()) {
      monitor_.check();
      read_line(*line);
    }
    if (call_) lines_.fail("is the last, but a call's cost should follow");
    if (header_.events.empty()) throw Error("it has no line with \"events:\"");
    return finish();
  }

 private:
  struct Call {
    uint32_t callee = 0;
    std::optional<double> count;
  };

  void read_line(std::string_view line) {
    if (line.starts_with('#')) return read_comment(line);
    if (std::isalpha(static_cast<unsigned char>(line[0])) == 0) return read_costs(line);
    if (call_) lines_.fail("should give the cost of the call before it");
    const size_t end = line.find_first_of(":= ");
    if (end == kNowhere || line[end] == ' ') lines_.fail("is not a line of this format");
    const std::string_view value = trim(line.substr(end + 1));
    if (line[end] == ':') return header_.read(line.substr(0, end), value, lines_);
    read_assignment(line.substr(0, end), value);
  }

  // "# total 120 calls 3"
  void read_comment(std::string_view line) {
    constexpr std::string_view kStart = "# total ";
    if (!header_.is_ours || !function_ || !line.starts_with(kStart)) return;
    line.remove_prefix(kStart.size());
    const double total = amount(take_word(line)) * header_.unit.scale;
    const bool has_calls = take_word(line) == "calls";
    graph_.state(*function_, total,
                 has_calls ? std::optional(amount(take_word(line))) : std::nullopt);
  }

  void read_assignment(std::string_view key, std::string_view value) {
    if (key == "ob") {
      object_ = objects_.resolve(value);
    } else if (key == "fl") {
      file_ = inlined_file_ = files_.resolve(value);
    } else if (key == "fi" || key == "fe") {
      inlined_file_ = files_.resolve(value);
    } else if (key == "fn") {
      inlined_file_ = file_;
      function_ = function_of(functions_.resolve(value), file_, object_);
    } else if (key == "cob") {
      callee_object_ = objects_.resolve(value);
    } else if (key == "cfl" || key == "cfi") {
      callee_file_ = files_.resolve(value);
    } else if (key == "cfn") {
      callee_name_ = functions_.resolve(value);
    } else if (key == "calls") {
      read_call(value);
    } else if (key == "jfi") {
      files_.resolve(value);
    } else if (key == "jfn" || key == "frfn") {
      functions_.resolve(value);
    } else if (key != "jump" && key != "jcnd" && key != "rec") {
      lines_.fail("is not a line of this format");
    }
  }

  void read_call(std::string_view value) {
    if (!callee_name_) lines_.fail("has no \"cfn=\" before it");
    const double count = amount(take_word(value));
    call_ = Call{function_of(*callee_name_, callee_file_.value_or(inlined_file_),
                             callee_object_.value_or(object_)),
                 header_.counts_calls ? std::optional(count) : std::nullopt};
    callee_file_.reset();
    callee_object_.reset();
  }

  uint32_t function_of(std::string_view name, std::string_view file, std::string_view object) {
    const size_t quote = header_.is_valgrinds ? name.rfind('\'') : kNowhere;
    const bool is_inner_level = quote != kNowhere && parse_unsigned(name.substr(quote + 1));
    if (is_inner_level) name = name.substr(0, quote);
    Frame frame = frame_from_file(name, file);
    if (frame.file.empty() && !object.empty()) {
      frame = frame_from_file(name, object);
      frame.origin = Frame::Origin::kNative;
    }
    return graph_.function(frame, is_inner_level);
  }

  void read_costs(std::string_view text) {
    for (size_t index = 0; index < header_.positions; ++index) {
      const std::string_view word = take_word(text);
      if (word == "*") continue;
      const bool is_relative = word.starts_with('+') || word.starts_with('-');
      const uint64_t number = parse_number(word.substr(is_relative ? 1 : 0), lines_);
      if (index != header_.line_position) continue;
      line_ = !is_relative ? number : word[0] == '+' ? line_ + number : line_ - number;
    }
    if (header_.events.empty()) lines_.fail("comes before \"events:\"");
    if (!function_) lines_.fail("comes before any \"fn=\"");
    // Costs that are left off, or given as a dot, are zero.
    const std::string_view first = take_word(text);
    const double cost = first.empty() || first == "." ? 0 : amount(first) * header_.unit.scale;
    if (call_) graph_.add_call(*function_, call_->callee, cost, call_->count);
    graph_.add_cost(*function_, inlined_file_ == file_ ? line_ : 0, call_ ? 0 : cost);
    call_.reset();
  }

  double amount(std::string_view word) const {
    return static_cast<double>(parse_number(word, lines_));
  }

  Recording finish() {
    auto [graph, inexact_totals] = std::move(graph_).finish(header_.is_valgrinds);
    Profile stacks = guess_stacks(graph, header_.unit.measure);
    Recording recording{.profile = std::move(stacks),
                        .graph = std::move(graph),
                        .mode = header_.mode,
                        .period = header_.period};
    recording.profile.duration = header_.duration;
    if (header_.counts_calls) recording.method = Recording::Method::kExact;
    if ((header_.is_valgrinds || header_.is_ours) && !header_.totals) {
      monitor_.warn("the callgrind file is cut short: its last line, \"totals:\", is missing.");
    }
    if (const uint64_t unnamed = objects_.unnamed() + files_.unnamed() + functions_.unnamed()) {
      monitor_.warn(fmt::format("the callgrind file lacks {}, so a number stands for each.",
                                format_count(unnamed, "name")));
    }
    std::string_view others = header_.events;
    const std::string_view first = take_word(others);
    if (!others.empty()) {
      recording.notes.push_back(fmt::format("Of the file's events, only the first is shown: {}.",
                                            printable(prefix_of(first, 60))));
    }
    if (inexact_totals > 0) {
      recording.notes.push_back(fmt::format(
          "The totals of {} in cycles of calls are upper bounds: the format does not say more.",
          format_count(inexact_totals, "function")));
    }
    return recording;
  }

  Lines lines_;
  Monitor& monitor_;
  Header header_;
  CostGraph graph_;
  Names objects_, files_, functions_;

  std::string_view object_, file_, inlined_file_;
  std::optional<uint32_t> function_;
  uint64_t line_ = 0;
  std::optional<std::string_view> callee_object_, callee_file_, callee_name_;
  std::optional<Call> call_;  // whose cost is on the next line
};

}  // namespace

bool recognizes(std::string_view bytes) {
  Lines lines(bytes.substr(0, size_t{1} << 16));
  while (const std::optional<std::string_view> line = lines.next()) {
    if (line == "# callgrind format" || line->starts_with("events: ")) return true;
    if (!line->starts_with('#') && line->find(':') == kNowhere) break;
  }
  return false;
}

Recording read(std::string_view bytes, Monitor& monitor) {
  return Reader(bytes, monitor).read();
}

}  // namespace biopsy::callgrind
