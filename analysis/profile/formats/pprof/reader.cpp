#include "profile/formats/pprof/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "profile/formats/pprof/fields.h"
#include "profile/formats/pprof/protobuf.h"
#include "profile/formats/text_budget.h"
#include "profile/formats/units.h"

namespace biopsy::pprof {
namespace {

using Message = ProtobufMessage;

constexpr size_t kMostInlined = 1000;
constexpr size_t kLongestLabel = 256;

template <typename Value>
const Value& look_up(const std::unordered_map<uint64_t, Value>& table, uint64_t id,
                     const Message& from, std::string_view noun) {
  const auto entry = table.find(id);
  if (entry == table.end()) from.fail(fmt::format("refers to {} {}, which is missing", noun, id));
  return entry->second;
}

class Reader {
 public:
  Reader(std::string_view bytes, Monitor& monitor)
      : top_(bytes, bytes), strings_(top_.strings(Top::kString)), monitor_(monitor) {}

  Recording read() && {
    choose_measure();
    read_period();
    top_.for_each(Top::kMapping, [&](const Message& mapping) {
      modules_[mapping.number(Mapping::kId)] = text(mapping, Mapping::kFile);
    });
    top_.for_each(Top::kFunction, [&](const Message& function) {
      functions_[function.number(Function::kId)] = {text(function, Function::kName),
                                                    text(function, Function::kFile)};
    });
    top_.for_each(Top::kLocation, [&](const Message& location) { read_location(location); });
    top_.for_each(Top::kSample, [&](const Message& sample) {
      has_owners_ = has_owners_ || owner_of(sample) != Owner();
    });
    top_.for_each(Top::kSample, [&](const Message& sample) { read_sample(sample); });
    return std::move(recording_);
  }

 private:
  std::string_view text(const Message& message, auto field) const {
    const uint64_t index = message.number(field);
    if (index >= strings_.size()) {
      message.fail(fmt::format("refers to string {}, which is missing", index));
    }
    return strings_[index];
  }

  // The one that the file names, else the last, as pprof does.
  void choose_measure() {
    const std::string_view wanted = text(top_, Top::kDefaultSampleType);
    ScaledMeasure unit;
    bool is_found = false;
    top_.for_each(Top::kSampleType, [&](const Message& type) {
      const std::string_view name = text(type, ValueType::kType);
      if (name == kSampleCount.name) samples_ = type_count_;
      if (name == kCallsMeasure) calls_ = type_count_;
      if (!is_found) {
        main_ = type_count_;
        unit = measure_from_file(name, text(type, ValueType::kUnit));
        recording_.mode = mode_from_file(name);
        is_found = !wanted.empty() && name == wanted;
      }
      ++type_count_;
    });
    if (type_count_ == 0) top_.fail("has no sample types");
    if (calls_ == main_) calls_.reset();
    if (samples_ == main_) samples_.reset();
    std::vector<Measure> measures{unit.measure};
    if (calls_) {
      measures.push_back({kCallsMeasure, "count"});
      recording_.method = Recording::Method::kExact;
    }
    profile_ = Profile(std::move(measures));
    scale_ = unit.scale;
  }

  void read_period() {
    const auto number = [&](Top field) { return static_cast<double>(top_.number(field)); };
    profile_.duration = duration_from_file(number(Top::kDurationNanos)).value_or(Duration());
    top_.for_each(Top::kPeriodType, [&](const Message& type) {
      const std::string_view name = text(type, ValueType::kType);
      const ScaledMeasure unit = measure_from_file(name, text(type, ValueType::kUnit));
      if (unit.measure.unit != kTime.unit) return;
      recording_.period = duration_from_file(number(Top::kPeriod) * unit.scale);
      if (recording_.mode.empty()) recording_.mode = mode_from_file(name);
    });
  }

  void read_location(const Message& location) {
    monitor_.check();
    std::vector<FrameId>& frames = locations_[location.number(Location::kId)];
    const auto add = [&](Frame frame) {
      if (frames.size() == kMostInlined) location.fail("has too many inlined calls");
      budget_.spend(frame);
      frames.push_back(profile_.intern(std::move(frame)));
    };
    location.for_each(Location::kLine, [&](const Message& line) {
      const auto& [name, file] =
          look_up(functions_, line.number(SourceLine::kFunctionId), line, "function");
      add(frame_from_file(name, file, line.number(SourceLine::kLine),
                          line.number(SourceLine::kColumn)));
    });
    if (!frames.empty()) return;
    Frame frame = frame_from_file("", modules_[location.number(Location::kMappingId)]);
    frame.address = Address(location.number(Location::kAddress));
    frame.origin = Frame::Origin::kNative;
    add(std::move(frame));
  }

  Owner owner_of(const Message& sample) const {
    Owner owner;
    sample.for_each(Sample::kLabel, [&](const Message& label) {
      const std::string_view key = text(label, Label::kKey);
      std::string value(prefix_of(text(label, Label::kText), kLongestLabel));
      if (value.empty()) value = std::to_string(label.number(Label::kNumber));
      if (key == "process" || key == "pid") owner.process = value;
      if (key == "fiber") owner.fiber = value;
      if (key == "request") owner.request = value;
      if (key == "activity") owner.activity = value;
      const bool is_id = key == "thread_id" || key == "thread id" || key == "tid";
      const bool is_name = key == "thread" || key == "thread_name" || key == "thread name";
      if (is_name || (is_id && owner.thread.empty())) owner.thread = value;
    });
    return owner;
  }

  // Locations and their lines both come innermost first.
  StackId stack_of(const Message& sample) {
    const std::vector<uint64_t> ids = sample.numbers(Sample::kLocationIds);
    StackId stack = kEmptyStack;
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      const std::vector<FrameId>& frames = look_up(locations_, *id, sample, "location");
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        stack = extend_within_bounds(profile_, stack, *frame);
      }
    }
    return ids.empty() ? profile_.extend(stack, profile_.intern(kUnknownCallersFrame)) : stack;
  }

  void read_sample(const Message& sample) {
    monitor_.check();
    const std::vector<uint64_t> values = sample.numbers(Sample::kValues);
    if (values.size() != type_count_) sample.fail("does not have one value for each sample type");
    const auto value = [&](size_t index) {
      if (values[index] > INT64_MAX) sample.fail("has a negative value, as a difference does");
      return static_cast<double>(values[index]);
    };
    const StackId stack = stack_of(sample);
    if (calls_) profile_.add(stack, 1, value(*calls_));
    if (samples_) recording_.samples = recording_.samples.value_or(0) + rounded(value(*samples_));
    const double amount = value(main_) * scale_;
    if (!has_owners_ || amount == 0) return profile_.add(stack, 0, amount);
    profile_.add_owned(profile_.intern_owner(owner_of(sample)), stack, amount);
  }

  Message top_;
  std::vector<std::string_view> strings_;
  Monitor& monitor_;
  Recording recording_;
  Profile& profile_ = recording_.profile;
  TextBudget budget_;

  // Among a sample's values.
  size_t type_count_ = 0;
  size_t main_ = 0;
  std::optional<size_t> samples_;
  std::optional<size_t> calls_;
  double scale_ = 1;
  bool has_owners_ = false;

  std::unordered_map<uint64_t, std::string_view> modules_;
  std::unordered_map<uint64_t, std::pair<std::string_view, std::string_view>> functions_;
  std::unordered_map<uint64_t, std::vector<FrameId>> locations_;
};

}  // namespace

// There is no signature. A profile starts with one of its own fields, and small numbers follow,
// which text does not have.
bool recognizes(std::string_view bytes) {
  constexpr std::string_view kFirstBytes =
      "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60\x68\x70";
  return !bytes.empty() && kFirstBytes.find(bytes[0]) != std::string_view::npos &&
         bytes.substr(0, 64).find_first_of(std::string_view("\0\1\2\x08", 4)) != bytes.npos;
}

Recording read(std::string_view bytes, Monitor& monitor) {
  return Reader(bytes, monitor).read();
}

}  // namespace biopsy::pprof
