#include "crystal/types/source_names.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cctype>
#include <map>

#include "base/text.h"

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

// What stands before the line's only `.new`, if that is a constant: "Hash(Int32, Shop::Order)".
std::string_view receiver_of_new(std::string_view line) {
  const size_t end = line.find(".new");
  if (end == line.npos || line.find("new") != line.rfind("new")) return {};
  size_t start = end;
  for (int depth = 0; start > 0; --start) {
    const auto before = static_cast<unsigned char>(line[start - 1]);
    if (depth == 0 && before != ')' && before != ':' && before != '_' &&
        std::isalnum(before) == 0) {
      break;
    }
    depth += before == ')' ? 1 : before == '(' ? -1 : 0;
  }
  const std::string_view name = line.substr(start, end - start);
  const bool is_constant =
      name.size() > 1 && std::isupper(static_cast<unsigned char>(name[0])) != 0;
  return is_constant && name.size() <= kLongestName ? name : std::string_view();
}

bool fits(const TypeFacts& type, std::string_view name) {
  if (!type.generic.empty()) return name.starts_with(type.generic + "(");
  return !name.empty() && !name.starts_with("Array(") && !name.starts_with("Hash(") &&
         !name.starts_with("Deque(");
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
    const std::vector<std::string_view> lines = split(source, '\n');
    for (TypeFacts* type : made_there) {
      if (type->made_at.line > lines.size()) continue;
      const std::string_view name = receiver_of_new(lines[type->made_at.line - 1]);
      if (fits(*type, name)) type->written_as = name;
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
