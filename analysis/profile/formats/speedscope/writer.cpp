#include <algorithm>

#include "base/io/json_writer.h"
#include "base/text.h"
#include "profile/formats/units.h"
#include "profile/formats/writers.h"

namespace biopsy {
namespace {

using Rows = std::vector<ProfileRow>;

class Writer {
 public:
  Writer(const Recording& recording, Sink& out)
      : recording_(recording), profile_(recording.profile), json_(out) {}

  void write() {
    json_.object([&] {
      json_.field("$schema", "https://www.speedscope.app/file-format-schema.json");
      json_.field("exporter", "biopsy").field("name", recording_.source);
      json_.key("biopsy").object([&] { write_our_keys(); });
      json_.key("shared").object([&] { write_frames(); });
      json_.field("activeProfileIndex", 0);
      json_.objects("profiles", threads(), [&](const Rows& rows) { write_thread(rows); });
    });
  }

 private:
  void write_our_keys() {
    json_.field("version", kProfileFileVersion).field("measure", profile_.measures()[0].name);
    json_.field_or_null("mode", recording_.mode);
    json_.field_or_null("period_ns", recording_.period.value_or(Duration()).count());
    json_.field_or_null("duration_ns", profile_.duration.count());
  }

  // One for each function, since the viewer adds up by frame.
  void write_frames() {
    std::map<Frame, size_t> known;
    std::vector<const Frame*> functions;
    for (FrameId id = 0; id < profile_.frame_count(); ++id) {
      const auto [entry, is_new] =
          known.try_emplace(function_key(profile_.frame(id)), known.size());
      if (is_new) functions.push_back(&profile_.frame(id));
      indexes_.push_back(entry->second);
    }
    json_.objects("frames", functions, [&](const Frame* frame) {
      json_.field("name", name_of(*frame));
      if (!frame->file.empty()) json_.field("file", frame->file);
      if (frame->line != 0) json_.field("line", frame->line);
    });
  }

  static uint64_t sum(const Rows& rows) {
    uint64_t total = 0;
    for (const ProfileRow& row : rows) total += rounded(row.amount);
    return total;
  }

  // The busiest first, which is the one that the viewer opens.
  std::vector<Rows> threads() const {
    std::map<std::pair<std::string_view, std::string_view>, Rows> by_thread;
    for (const ProfileRow& row : rows_of(profile_)) {
      by_thread[{row.owner->process, row.owner->thread}].push_back(row);
    }
    std::vector<Rows> all;
    all.reserve(by_thread.size());
    for (auto& [thread, rows] : by_thread) all.push_back(std::move(rows));
    std::ranges::stable_sort(all, std::greater(), sum);
    if (all.empty()) all.emplace_back();
    return all;
  }

  void write_column(std::string_view name, const Rows& rows, auto value_of) {
    json_.key(name).array([&] {
      for (const ProfileRow& row : rows) json_.value(value_of(row));
    });
  }

  void write_names(const Owner& owner) {
    std::vector<std::string> names;
    for (const auto& [key, name] :
         {std::pair("process", owner.process), {"thread", owner.thread}}) {
      if (name.empty()) continue;
      json_.field(key, name);
      names.push_back(name);
    }
    json_.field("name", names.empty() ? recording_.source : join(names, ", "));
  }

  void write_thread(const Rows& rows) {
    const std::string& unit = profile_.measures()[0].unit;
    json_.field("type", "sampled").field("unit", unit == "count" ? "none" : unit);
    write_names(rows.empty() ? Owner() : *rows[0].owner);
    json_.field("startValue", 0).field("endValue", sum(rows));
    json_.key("samples").array([&] {
      for (const ProfileRow& row : rows) {
        const std::vector<FrameId> frames = profile_.frames_of(row.stack);
        json_.array([&] {
          for (auto id = frames.rbegin(); id != frames.rend(); ++id) json_.value(indexes_[*id]);
        });
      }
    });
    write_column("weights", rows, [](const ProfileRow& row) { return rounded(row.amount); });
    if (std::ranges::any_of(rows,
                            [](const ProfileRow& row) { return !row.owner->fiber.empty(); })) {
      write_column("fibers", rows, [](const ProfileRow& row) { return row.owner->fiber; });
    }
    if (counts_calls(profile_)) {
      write_column("calls", rows, [&](const ProfileRow& row) {
        return row.is_first ? rounded(profile_.values(row.stack)[1]) : 0;
      });
    }
  }

  const Recording& recording_;
  const Profile& profile_;
  JsonWriter json_;
  std::vector<size_t> indexes_;  // by frame
};

}  // namespace

void write_speedscope(const Recording& recording, Sink& out) {
  Writer(recording, out).write();
  out.write("\n");
}

}  // namespace biopsy
