#include "target/memory/mapping.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

std::string_view take_field(std::string_view& line, char end) {
  const std::string_view field = line.substr(0, line.find(end));
  line.remove_prefix(std::min(line.size(), field.size() + 1));
  return field;
}

}  // namespace

void Mapping::set_path(std::string_view listed) {
  constexpr std::string_view kDeleted = " (deleted)";
  deleted = listed.ends_with(kDeleted);
  path = listed.substr(0, listed.size() - (deleted ? kDeleted.size() : 0));
}

std::vector<Mapping> parse_mappings(std::string_view maps) {
  std::vector<Mapping> mappings;
  const std::vector<std::string_view> lines = split(maps, '\n');
  mappings.reserve(lines.size());
  for (std::string_view line : lines) {
    const auto start = parse_address(take_field(line, '-'));
    const auto end = parse_address(take_field(line, ' '));
    const std::string_view access = take_field(line, ' ');
    const auto offset = parse_unsigned(take_field(line, ' '), 16);
    take_field(line, ' ');  // the device
    const auto inode = parse_unsigned(take_field(line, ' '));
    if (!start || !end || access.size() != 4 || !offset || !inode) continue;

    mappings.push_back({*start, *end, access[0] == 'r', access[1] == 'w', access[2] == 'x',
                        access[3] == 's', *offset, *inode});
    mappings.back().set_path(trim(line));
  }
  return mappings;
}

const Mapping* find_mapping(const std::vector<Mapping>& mappings, Address address) {
  const auto found = std::partition_point(mappings.begin(), mappings.end(),
                                          [&](const Mapping& m) { return m.end <= address; });
  return found != mappings.end() && found->contains(address) ? &*found : nullptr;
}

}  // namespace biopsy
