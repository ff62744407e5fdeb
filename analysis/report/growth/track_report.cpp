#include "report/growth/track_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "profile/formats/pprof/writer.h"
#include "profile/formats/writers.h"
#include "profile/queries/packages.h"
#include "report/flames/profile_flame.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

using enum Allocations::Amount;

constexpr size_t kDefaultRows = 10;
constexpr size_t kDefaultMarkdownRows = 40;
constexpr Column::Align kRight = Column::Align::kRight;

std::string describe_amount(double bytes, double count) {
  return format_bytes(rounded(bytes)) + " in " + format_count(rounded(count), "allocation");
}

std::vector<double> sum_measures(const Profile& profile) {
  std::vector<double> sums;
  for (size_t measure = 0; measure < profile.measures().size(); ++measure) {
    sums.push_back(profile.totals(measure)[kEmptyStack]);
  }
  return sums;
}

FlameGraph flame_of(const Profile& profile, const Allocations& allocations,
                    Allocations::Amount amount) {
  const bool is_live = amount == kLiveBytes || amount == kLiveCount;
  const auto label = [&](StackId stack, FlameGraph::Box& box) {
    const Frame& frame = profile.frame(profile.top_of(stack));
    box.name = name_of(frame);
    box.id = describe_place(allocations.standard_library, frame);
    if (!box.id.starts_with(frame.file)) box.more = describe_place("", frame);
    if (frame.origin == Frame::Origin::kUser) box.group = "application";
    if (frame.origin == Frame::Origin::kDependency) box.group = "dependency";
  };
  return {.title = fmt::format("{} in {}", is_live ? "Allocations still alive" : "Allocations",
                               allocations.source),
          .caption = {"A box is a call, as wide as what it and the calls below it allocated."},
          .unit = amount == kBytes || amount == kLiveBytes ? "byte" : "allocation",
          .boxes = flame_boxes(profile, amount, label),
          .grey = "standard library and native code"};
}

}  // namespace

HeapTrackReport::HeapTrackReport(Allocations allocations, const View& view)
    : allocations_(std::move(allocations)),
      view_(view),
      by_site_(cut_stacks(allocations_.profile, view.of_rows)),
      totals_(sum_measures(by_site_)),
      order_(view.order.value_or(total(kLiveBytes) > 0 ? kLiveBytes : kBytes)),
      sites_(by_site_.weighted_stacks()) {
  std::erase_if(sites_, [&](StackId site) {
    return rounded(by_site_.values(site)[kBytes]) < view.least_bytes;
  });
  const auto rank = [&](StackId site) {
    return std::pair(by_site_.values(site)[order_], by_site_.values(site)[kBytes]);
  };
  std::stable_sort(sites_.begin(), sites_.end(),
                   [&](StackId a, StackId b) { return rank(a) > rank(b); });
}

std::span<const StackId> HeapTrackReport::shown(size_t usual_rows) const {
  return first(sites_, view_.most_rows.value_or(usual_rows));
}

std::vector<Frame> HeapTrackReport::frames_of(StackId site) const {
  std::vector<Frame> frames;
  for (const FrameId id : by_site_.frames_of(site)) frames.push_back(by_site_.frame(id));
  return frames;
}

// The innermost gem or shard, unless the application's own code comes first.
std::string HeapTrackReport::package_at(StackId site) const {
  std::string package = kNativeCode;
  for (const FrameId id : by_site_.frames_of(site)) {
    const auto known = allocations_.packages.find(id);
    std::string own =
        known != allocations_.packages.end() ? known->second : package_of(by_site_.frame(id));
    if (own.empty()) continue;
    if (own != kStandardLibrary) return own;
    package = std::move(own);
  }
  return package;
}

Paragraph HeapTrackReport::summarize() const {
  const char* about = allocations_.is_sampled && total(kCount) > 0 ? "about " : "";
  Paragraph summary{
      {Line(fmt::format("In {}, {} asked {}for {}{}.", format_duration(by_site_.duration),
                        allocations_.source, allocations_.is_native ? "malloc and mmap " : "",
                        about, describe_amount(totals_[kBytes], totals_[kCount])),
            Style::kStrong)}};
  if (knows_liveness()) {
    summary.lines.emplace_back(
        fmt::format("Still alive at the end: {}{}.", about,
                    describe_amount(totals_[kLiveBytes], totals_[kLiveCount])));
  } else {
    summary.lines.emplace_back("What is still alive is unknown: " + allocations_.liveness_left_out,
                               Style::kAlarm);
  }
  summary.lines.emplace_back(fmt::format(
      "{} It was paused for {}.",
      allocations_.is_sampled ? fmt::format("These are estimates from {}; --every is exact.",
                                            format_count(allocations_.samples, "sample"))
                              : "Every allocation was recorded.",
      format_duration(allocations_.pause)));
  if (allocations_.exit_status) {
    summary.lines.emplace_back(fmt::format("It exited with {}.", *allocations_.exit_status));
  }
  for (const std::string& note : allocations_.notes)
    summary.lines.emplace_back(note, Style::kAlarm);
  return summary;
}

Document HeapTrackReport::with_table(Table table) const {
  const size_t rest = sites_.size() - table.rows.size();
  Document document{summarize()};
  if (!table.rows.empty()) document.emplace_back(std::move(table));
  if (rest > 0) {
    document.emplace_back(Paragraph{
        {Line("… " + format_count(rest, "more stack") + "; -c shows more.", Style::kFaint)}});
  }
  return document;
}

Document HeapTrackReport::document() const {
  Table table{.columns = {{"Alive"}, {"Allocated"}, {"Stack"}}, .layout = Table::Layout::kRecords};
  if (allocations_.is_native) table.columns.insert(table.columns.end() - 1, {"Package"});
  for (const StackId site : shown(kDefaultRows)) {
    const std::span<const double> values = by_site_.values(site);
    table.rows.push_back(
        {Cell(
             knows_liveness() ? describe_amount(values[kLiveBytes], values[kLiveCount]) : "unknown",
             Style::kStrong),
         describe_amount(values[kBytes], values[kCount]),
         describe_frames(allocations_.standard_library, frames_of(site))});
    std::vector<Cell>& row = table.rows.back();
    if (allocations_.is_native) row.emplace(row.end() - 1, package_at(site));
  }
  return with_table(std::move(table));
}

Document HeapTrackReport::markdown_document() const {
  Table table{.columns = {{"Allocations", kRight},
                          {"Total size", kRight},
                          {"Still alive", kRight},
                          {"Live size", kRight},
                          {"Context"}}};
  for (const StackId site : shown(kDefaultMarkdownRows)) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const Allocations::Amount amount : {kCount, kBytes, kLiveCount, kLiveBytes}) {
      const bool is_known = amount < kLiveCount || knows_liveness();
      row.emplace_back(is_known ? format_count(rounded(by_site_.values(site)[amount])) : "unknown");
    }
    row.emplace_back(describe_frames(allocations_.standard_library, frames_of(site)));
  }
  return with_table(std::move(table));
}

void HeapTrackReport::write_json(JsonWriter& json) const {
  const auto write_amounts = [&](std::span<const double> values) {
    const auto if_known = [&](double value) {
      return knows_liveness() ? std::optional(rounded(value)) : std::nullopt;
    };
    json.field("allocations", rounded(values[kCount])).field("bytes", rounded(values[kBytes]));
    json.field("live_allocations", if_known(values[kLiveCount]));
    json.field("live_bytes", if_known(values[kLiveBytes]));
  };
  json.field("method", allocations_.is_sampled ? "samples" : "every");
  json.field("native", allocations_.is_native);
  json.field("samples", allocations_.samples).field("lost_samples", allocations_.lost_samples);
  json.field("duration_ms", in_milliseconds(by_site_.duration));
  json.field("pause_ms", in_milliseconds(allocations_.pause));
  json.field("exit_status", allocations_.exit_status);
  write_amounts(totals_);
  json.field_or_null("liveness_left_out", allocations_.liveness_left_out);
  json.strings("notes", allocations_.notes);
  json.objects("sites", shown(sites_.size()), [&](StackId site) {
    write_amounts(by_site_.values(site));
    json.field("package", package_at(site)).key("stack").array([&] {
      for (const Frame& frame : frames_of(site)) json.value(frame);
    });
  });
}

void HeapTrackReport::write_export(Format format, Sink& out) const {
  const Profile profile = cut_stacks(allocations_.profile, view_.of_exports);
  if (format == Format::kPprof) return write_pprof(profile, order_, out);
  // Its reader takes the weights for bytes otherwise.
  const Measure& measure = profile.measures()[order_];
  if (format == Format::kFolded && measure.unit != "bytes") write_folded_unit(measure, out);
  write_flame(flame_of(profile, allocations_, order_), format, out);
}

}  // namespace biopsy
