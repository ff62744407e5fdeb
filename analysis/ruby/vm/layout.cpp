#include "ruby/vm/layout.h"

namespace biopsy::ruby {
namespace {

struct KnownLayout {
  std::string_view series;
  Layout layout;
};

constexpr KnownLayout kKnownLayouts[] = {
#include "ruby/vm/known_layouts.inc"
};

}  // namespace

std::vector<LayoutField> layout_fields() {
  return {
#define FIELD(name, spellings) {#name, spellings, &Layout::name, true},
#define OPTIONAL(name, spellings) {#name, spellings, &Layout::name, false},
#include "ruby/vm/layout_fields.inc"
#undef OPTIONAL
#undef FIELD
  };
}

std::vector<Layout> known_layouts(std::string_view series) {
  std::vector<Layout> layouts;
  for (const KnownLayout& known : kKnownLayouts) {
    if (known.series == series) layouts.push_back(known.layout);
  }
  return layouts;
}

}  // namespace biopsy::ruby
