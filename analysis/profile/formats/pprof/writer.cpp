#include "profile/formats/pprof/writer.h"

#include <protozero/pbf_builder.hpp>

#include "base/io/compressor.h"
#include "base/text.h"
#include "profile/formats/pprof/fields.h"
#include "profile/formats/units.h"
#include "profile/formats/writers.h"

namespace biopsy {
namespace {

using pprof::Top;
using protozero::pbf_builder;

constexpr uint64_t kOnlyMapping = 1;

class Encoder {
 public:
  explicit Encoder(const Profile& profile) : profile_(profile) { string_id(""); }

  void set_period(Duration period, const std::string& mode) {
    const Measure time{mode.empty() ? kTime.name : mode, kTime.unit};
    add_type(Top::kPeriodType, time);
    top_.add_int64(Top::kPeriod, period.count());
    if (period == Duration() || !counts_samples(profile_.measures()[0])) return;
    time_ = time;
    period_ = period;
  }

  void write(size_t main_measure, Sink& out) {
    const std::unique_ptr<Compressor> gzip = compressor_for(".gz", out);
    gzip->write(encode(main_measure));
    gzip->finish();
  }

 private:
  std::string encode(size_t main_measure) {
    for (const Measure& measure : profile_.measures()) add_type(Top::kSampleType, measure);
    if (time_) add_type(Top::kSampleType, *time_);
    add_mapping();
    std::vector<bool> is_used(profile_.frame_count());
    for (const ProfileRow& row : rows_of(profile_)) add_sample(row, is_used);
    for (FrameId id = 0; id < profile_.frame_count(); ++id) {
      if (is_used[id]) add_location(id);
    }
    top_.add_int64(Top::kDurationNanos, profile_.duration.count());
    top_.add_int64(Top::kDefaultSampleType, string_id(profile_.measures()[main_measure].name));
    top_.add_int64(Top::kComment, string_id("Written by biopsy (profile " +
                                            std::to_string(kProfileFileVersion) + ")"));
    for (const std::string* text : strings_) top_.add_string(Top::kString, *text);
    return std::move(bytes_);
  }

  int64_t string_id(std::string_view raw) {
    const auto [entry, is_new] = string_ids_.try_emplace(printable(raw), strings_.size());
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  void add_type(Top field, const Measure& measure) {
    pbf_builder<pprof::ValueType> type(top_, field);
    type.add_int64(pprof::ValueType::kType, string_id(measure.name));
    type.add_int64(pprof::ValueType::kUnit, string_id(measure.unit));
  }

  // Tells viewers that there is nothing left to symbolize.
  void add_mapping() {
    using enum pprof::Mapping;
    pbf_builder<pprof::Mapping> mapping(top_, Top::kMapping);
    mapping.add_uint64(kId, kOnlyMapping);
    for (const pprof::Mapping flag : {kHasFunctions, kHasFiles, kHasLines}) {
      mapping.add_bool(flag, true);
    }
  }

  void add_sample(const ProfileRow& row, std::vector<bool>& is_used) {
    std::vector<uint64_t> locations;
    for (const FrameId id : profile_.frames_of(row.stack)) {
      is_used[id] = true;
      locations.push_back(id + uint64_t{1});
    }
    std::vector<uint64_t> values{rounded(row.amount)};
    for (const double value : profile_.values(row.stack).subspan(1)) {
      values.push_back(row.is_first ? rounded(value) : 0);
    }
    if (time_) values.push_back(rounded(row.amount * static_cast<double>(period_.count())));
    pbf_builder<pprof::Sample> sample(top_, Top::kSample);
    sample.add_packed_uint64(pprof::Sample::kLocationIds, locations.begin(), locations.end());
    sample.add_packed_uint64(pprof::Sample::kValues, values.begin(), values.end());
    add_label(sample, "process", row.owner->process);
    add_label(sample, "thread", row.owner->thread);
    add_label(sample, "fiber", row.owner->fiber);
    add_label(sample, "request", row.owner->request);
    add_label(sample, "activity", row.owner->activity);
  }

  void add_label(pbf_builder<pprof::Sample>& sample, std::string_view key, std::string_view text) {
    if (text.empty()) return;
    pbf_builder<pprof::Label> label(sample, pprof::Sample::kLabel);
    label.add_int64(pprof::Label::kKey, string_id(key));
    label.add_int64(pprof::Label::kText, string_id(text));
  }

  uint64_t function_id(const Frame& frame) {
    const std::pair key(string_id(name_of(frame)), string_id(frame.file));
    const auto [entry, is_new] = function_ids_.try_emplace(key, function_ids_.size() + 1);
    if (is_new) {
      pbf_builder<pprof::Function> function(top_, Top::kFunction);
      function.add_uint64(pprof::Function::kId, entry->second);
      function.add_int64(pprof::Function::kName, key.first);
      function.add_int64(pprof::Function::kFile, key.second);
    }
    return entry->second;
  }

  void add_location(FrameId id) {
    const Frame& frame = profile_.frame(id);
    const uint64_t function = function_id(frame);
    pbf_builder<pprof::Location> location(top_, Top::kLocation);
    location.add_uint64(pprof::Location::kId, id + uint64_t{1});
    location.add_uint64(pprof::Location::kMappingId, kOnlyMapping);
    pbf_builder<pprof::SourceLine> line(location, pprof::Location::kLine);
    line.add_uint64(pprof::SourceLine::kFunctionId, function);
    line.add_int64(pprof::SourceLine::kLine, frame.line);
    if (frame.column != 0) line.add_int64(pprof::SourceLine::kColumn, frame.column);
  }

  const Profile& profile_;
  std::optional<Measure> time_;
  Duration period_{};
  std::string bytes_;
  pbf_builder<Top> top_{bytes_};
  std::unordered_map<std::string, int64_t> string_ids_;
  std::vector<const std::string*> strings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> function_ids_;
};

}  // namespace

void write_pprof(const Profile& profile, size_t main_measure, Sink& out) {
  Encoder(profile).write(main_measure, out);
}

void write_pprof(const Recording& recording, Sink& out) {
  Encoder encoder(recording.profile);
  // The period's type carries the mode, which an exact profile has too.
  if (recording.period || !recording.mode.empty()) {
    encoder.set_period(recording.period.value_or(Duration()), recording.mode);
  }
  encoder.write(0, out);
}

}  // namespace biopsy
