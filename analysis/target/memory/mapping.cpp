#include "target/memory/mapping.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace biopsy {
namespace {

std::string_view take_field(std::string_view& line, char end) {
  const std::string_view field = line.substr(0, line.find(end));
  line.remove_prefix(std::min(line.size(), field.size() + 1));
  return field;
}

// A process with many fibers has tens of thousands of lines, so each field is passed over once.
template <int kBase>
std::optional<uint64_t> take_number(std::string_view& line, char end) {
  uint64_t value = 0;
  const auto [after, error] = std::from_chars(line.begin(), line.end(), value, kBase);
  if (error != std::errc() || (after != line.end() && *after != end)) return std::nullopt;
  line.remove_prefix(std::min<size_t>(line.size(), after - line.begin() + 1));
  return value;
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
    const auto start = take_number<16>(line, '-');
    const auto end = take_number<16>(line, ' ');
    const std::string_view access = take_field(line, ' ');
    const auto offset = take_number<16>(line, ' ');
    take_field(line, ' ');  // the device
    const auto inode = take_number<10>(line, ' ');
    if (!start || !end || access.size() != 4 || !offset || !inode) continue;

    mappings.push_back({Address(*start), Address(*end), access[0] == 'r', access[1] == 'w',
                        access[2] == 'x', access[3] == 's', *offset, *inode});
    if (!line.empty()) mappings.back().set_path(trim(line));
  }
  return mappings;
}

const Mapping* find_mapping(const std::vector<Mapping>& mappings, Address address) {
  const auto found = std::partition_point(mappings.begin(), mappings.end(),
                                          [&](const Mapping& m) { return m.end <= address; });
  return found != mappings.end() && found->contains(address) ? &*found : nullptr;
}

}  // namespace biopsy
