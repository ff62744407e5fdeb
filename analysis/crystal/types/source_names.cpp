#include "crystal/types/source_names.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace biopsy::crystal {
namespace {

constexpr size_t kLargestSource = 1 << 20;
constexpr size_t kLongestName = 200;

std::optional<struct stat> status_of(const Descriptor& file) {
  struct stat status {};
  return fstat(file.number(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::string read_source(const Target& target, const std::string& path, time_t built) {
  const Descriptor file = target.open_path(path);
  const auto status = status_of(file);
  if (!status || status->st_mtime > built) return {};
  std::string text(std::min<size_t>(status->st_size, kLargestSource), '\0');
  text.resize(std::max<ssize_t>(pread(file.number(), text.data(), text.size(), 0), 0));
  return text;
}

std::string_view text_at(std::string_view source, const SourcePlace& place) {
  for (uint32_t line = 1; line < place.line; ++line) {
    const size_t end = source.find('\n');
    if (end == source.npos) return {};
    source.remove_prefix(end + 1);
  }
  source = source.substr(0, source.find('\n'));
  return source.substr(std::min<size_t>(place.column - 1, source.size()), kLongestName);
}

// The constant with which a call of `new` starts: "Hash(Int32, Shop::Order)". A literal has none.
std::string_view receiver_of_new(std::string_view call) {
  const size_t end = call.find('.');
  if (end == call.npos || end < 2 || !call.substr(end).starts_with(".new") ||
      std::isupper(static_cast<unsigned char>(call[0])) == 0) {
    return {};
  }
  const std::string_view name = call.substr(0, end);
  const size_t arguments = name.find('(');
  const bool is_one_name = name.substr(0, arguments).find(' ') == name.npos &&
                           (arguments == name.npos || name.ends_with(')'));
  return is_one_name ? name : std::string_view();
}

}  // namespace

void add_names_from_source(const Target& target, const Modules& modules,
                           std::unordered_map<uint32_t, TypeFacts>& types) {
  const Mapping* code = find_mapping(modules.mappings(), target.entry_point());
  const auto executable =
      code != nullptr ? status_of(target.open_mapped_file(*code)) : std::nullopt;
  if (!executable) return;

  std::map<std::string, std::vector<TypeFacts*>> by_file;
  for (auto& [id, type] : types) {
    if (type.name.empty() && type.made_at.line != 0) by_file[type.made_at.file].push_back(&type);
  }
  for (const auto& [path, made_there] : by_file) {
    const std::string source = read_source(target, path, executable->st_mtime);
    for (TypeFacts* type : made_there) {
      type->written_as = receiver_of_new(text_at(source, type->made_at));
    }
  }

  // A name counts only if no other id has it.
  std::map<std::string, int> claims;
  for (const auto& [id, type] : types) ++claims[type.name.empty() ? type.written_as : type.name];
  for (auto& [id, type] : types) {
    if (claims[type.written_as] > 1) type.written_as.clear();
  }
}

}  // namespace biopsy::crystal
