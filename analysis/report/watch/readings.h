#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "findings/vitals.h"

// The lines that say what `watch` has read.
namespace biopsy {

struct ReadingView {
  bool shows_processes = false;
  std::string method;  // the timed one, if any
  std::vector<Gauge> in_conditions;

  bool shows(const GaugeSpelling& each) const {
    return each.is_usual() || std::ranges::count(in_conditions, each.gauge) > 0;
  }
};

std::string reading_heading(const ReadingView& view);
std::string reading_text(const Reading& reading, const ReadingView& view);
std::string reading_json(const Reading& reading, const ReadingView& view);
std::string firing_json(const Firing& firing, const Reading& cause);
std::string exit_json(const Exit& exit);

// One metric each, without a prefix or a newline.
std::vector<std::string> reading_metrics(const Reading& reading, const ReadingView& view);

}  // namespace biopsy
