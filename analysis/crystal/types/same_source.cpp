#include "crystal/types/same_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "crystal/symbols/demangle.h"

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

// The types that have methods, but for private ones, which are named after their folder.
std::set<std::string_view> receivers_of(const Image& image) {
  constexpr uint64_t kAlignment = 4;
  std::set<std::string_view> receivers;
  if (image.file() == nullptr) return receivers;
  for (const Image::Segment& segment : image.segments()) {
    for (uint64_t at = 0; segment.executable && at < segment.bytes.size(); at += kAlignment) {
      const ElfFile::Symbol* symbol = image.file()->function_at(segment.address + at);
      if (symbol == nullptr) continue;
      const uint64_t rest = symbol->size - (segment.address + at - symbol->address);
      at += (std::min(rest, segment.bytes.size()) - 1) / kAlignment * kAlignment;
      const std::string_view receiver = signature_of(symbol->name).receiver;
      if (!receiver.empty() && receiver.find('/') == receiver.npos) receivers.insert(receiver);
    }
  }
  return receivers;
}

// Classes of one size could have traded ids, but not the lines of their constructors too.
std::string compare_constructors(const Build& running, const Build& other) {
  if (other.image.file() == nullptr) return {};
  const DebugInfo lines(*other.image.file());
  for (const auto& [id, ours] : running.survey.types) {
    const auto theirs = other.survey.types.find(id);
    // Optimized code need not show all of a class's constructors.
    if (ours.constructor.empty() || theirs == other.survey.types.end() ||
        !theirs->second.constructor.empty())
      continue;
    std::set<std::string> places;
    const auto [first, last] = other.survey.allocations.equal_range(id);
    for (auto call = first; call != last; ++call) {
      const std::vector<Frame> frames = lines.frames_at(call->second);
      if (frames.size() != 1 || !frames[0].function.starts_with("new")) continue;
      places.insert(fmt::format("{}:{}", base_name(frames[0].file), frames[0].line));
    }
    if (places.empty() || places.contains(ours.constructor)) continue;
    return fmt::format("type {} is constructed at {} in the process but at {} in the file", id,
                       ours.constructor, *places.begin());
  }
  return {};
}

// The optimizer drops literals and methods, but makes up none.
std::string compare(std::string_view what, const std::set<std::string_view>& ours,
                    const std::set<std::string_view>& theirs) {
  constexpr size_t kShown = 40;

  const bool has_fewer = ours.size() <= theirs.size();
  for (const std::string_view text : has_fewer ? ours : theirs) {
    if ((has_fewer ? theirs : ours).contains(text)) continue;
    return fmt::format("only the {} has the {} \"{}\"", has_fewer ? "process" : "file", what,
                       shorten(text, kShown));
  }
  return {};
}

}  // namespace

std::string find_mismatch(const Build& running, const Build& other) {
  std::string why = compare_types(running.survey, other.survey);
  if (why.empty()) why = compare("string", literals_of(running.image), literals_of(other.image));
  if (why.empty()) why = compare("type", receivers_of(running.image), receivers_of(other.image));
  return why.empty() ? compare_constructors(running, other) : why;
}

}  // namespace biopsy::crystal
