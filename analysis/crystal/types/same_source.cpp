#include "crystal/types/same_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "crystal/strings.h"

namespace biopsy::crystal {
namespace {

std::string compare_type(uint32_t id, const TypeFacts& ours, const TypeFacts& theirs) {
  if (!ours.name.empty() && !theirs.name.empty() && ours.name != theirs.name) {
    return fmt::format("type {} is {} in the process but {} in the file", id, ours.name,
                       theirs.name);
  }
  if (ours.is_certain && theirs.is_certain && ours.instance_bytes != 0 &&
      theirs.instance_bytes != 0 && ours.instance_bytes != theirs.instance_bytes) {
    return fmt::format("type {} takes {} bytes in the process but {} in the file", id,
                       ours.instance_bytes, theirs.instance_bytes);
  }
  return {};
}

std::string compare_types(const Survey& running, const Survey& other) {
  constexpr size_t kFewestAlike = 16;
  size_t alike = 0;
  for (const auto& [id, ours] : std::map(running.types.begin(), running.types.end())) {
    const auto theirs = other.types.find(id);
    if (theirs == other.types.end()) {
      if (ours.is_certain && other.complete) return fmt::format("the file has no type {}", id);
      continue;
    }
    std::string mismatch = compare_type(id, ours, theirs->second);
    if (!mismatch.empty()) return mismatch;
    alike += static_cast<size_t>(ours.instance_bytes != 0 &&
                                 ours.instance_bytes == theirs->second.instance_bytes);
  }
  return alike < kFewestAlike ? "too few of their classes are alike" : "";
}

// Those with digits or slashes are left out: dates, revisions and folders vary between builds.
std::set<std::string_view> literals_of(const Image& image) {
  constexpr std::string_view kStart("\1\0\0\0", 4);
  std::set<std::string_view> literals;
  for (const Image::Segment& segment : image.segments()) {
    if (segment.writable) continue;
    const std::string_view bytes = segment.bytes;
    for (size_t at = bytes.find(kStart); at != bytes.npos; at = bytes.find(kStart, at + 1)) {
      const std::string_view text = image.literal_at(segment.address + at).value_or("");
      const auto is_steady = [](char c) { return c >= ' ' && c <= '~' && (c < '/' || c > '9'); };
      if (text.size() >= 3 && std::ranges::all_of(text, is_steady)) literals.insert(text);
    }
  }
  return literals;
}

// The optimizer drops literals, but makes up none.
std::string compare_literals(const Image& running, const Image& other) {
  constexpr size_t kShown = 40;
  const std::set<std::string_view> ours = literals_of(running);
  const std::set<std::string_view> theirs = literals_of(other);
  const bool has_fewer = ours.size() <= theirs.size();
  for (const std::string_view text : has_fewer ? ours : theirs) {
    if ((has_fewer ? theirs : ours).contains(text)) continue;
    return fmt::format("only the {} has the string \"{}\"", has_fewer ? "process" : "file",
                       shorten(text, kShown));
  }
  return {};
}

}  // namespace

std::string find_mismatch(const Build& running, const Build& other) {
  const std::string mismatch = compare_types(running.survey, other.survey);
  return mismatch.empty() ? compare_literals(running.image, other.image) : mismatch;
}

}  // namespace biopsy::crystal
