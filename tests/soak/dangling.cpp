#include "dangling.h"

#include <unordered_set>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

std::string_view between(std::string_view line, std::string_view opening, char closing) {
  const size_t at = line.find(opening);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + opening.size());
  return line.substr(0, line.find(closing));
}

}  // namespace

size_t missing_objects(const std::string& file) {
  const std::string dump = read_file(file);
  const auto lines = split(dump, '\n');
  std::unordered_set<std::string_view> objects;
  for (const std::string_view line : lines) objects.insert(between(line, R"("address":")", '"'));

  std::unordered_set<std::string_view> missing;
  for (const std::string_view line : lines) {
    for (const std::string_view word : split(between(line, R"("references":[)", ']'), '"')) {
      if (word.starts_with("0x") && !objects.contains(word)) missing.insert(word);
    }
  }
  return missing.size();
}

}  // namespace biopsy::test
