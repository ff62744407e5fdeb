#include "frameworks/values.h"

#include <algorithm>

namespace biopsy::frameworks {
namespace {

std::string_view take_step(std::string_view& way) {
  const std::string_view step = way.substr(0, way.find(' '));
  way.remove_prefix(std::min(step.size() + 1, way.size()));
  return step;
}

}  // namespace

Value follow(Values& values, Value from, std::string_view way) {
  while (!way.empty()) {
    const std::string_view step = take_step(way);
    if (step == "*") {
      for (const Value item : values.items(from)) {
        if (const Value found = follow(values, item, way)) return found;
      }
      return {};
    }
    if (step.starts_with("::")) {
      from = values.constant(from, step.substr(2));
    } else {
      from = step.starts_with('@') ? values.field(from, step) : values.entry(from, step);
    }
    if (!from) break;
  }
  return from;
}

Value follow(Values& values, const Call& from, std::string_view way) {
  const std::string_view step = take_step(way);
  const Value first = step == "self" ? from.receiver : values.local(from, step);
  return first ? follow(values, first, way) : first;
}

}  // namespace biopsy::frameworks
