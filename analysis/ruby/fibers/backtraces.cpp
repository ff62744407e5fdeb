#include "ruby/fibers/backtraces.h"

#include <bit>
#include <utility>

#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {
namespace {

// Code from a string has this for a file, or from Ruby 3.3 on "(eval at app.rb:3)".
constexpr std::string_view kEvaluated = "(eval)";
constexpr std::string_view kEvaluatedAt = "(eval at ";

// How many entries of the line table start at or before an instruction. The index is a bit for each
// word of code, with running totals: 7 bits each for the first 54 words, then blocks of 512.
uint64_t rank_of(const Objects& objects, Address index, uint64_t position) {
  constexpr uint64_t kDirect = 54;
  constexpr uint64_t kBlockBytes = 80;
  if (position < kDirect) {
    return objects.number(index + position / 9 * 8, 0) >> position % 9 * 7 & 0x7f;
  }
  const Address block = index + kDirect / 9 * 8 + (position - kDirect) / 512 * kBlockBytes;
  const uint64_t bit = (position - kDirect) % 512;
  const uint64_t word = bit / 64;
  const uint64_t before = word == 0 ? 0 : objects.number(block, 8) >> (word - 1) * 9 & 0x1ff;
  return objects.number<uint32_t>(block, 0) + before +
         std::popcount(objects.number(block + word * 8, 16) << (63 - bit % 64));
}

// ".../gems/rack-2.2.4/...", and not an application's own folder of that name.
bool is_in_gem(std::string_view file) {
  for (size_t at = 0; (at = file.find("/gems/", at)) != std::string_view::npos; at += 5) {
    const std::string_view rest = file.substr(at + 6);
    const std::string_view folder = rest.substr(0, rest.find('/'));
    const size_t dash = folder.find('-');
    if (dash != std::string_view::npos &&
        folder.find_first_of("0123456789", dash) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

uint64_t entries_up_to(const Objects& objects, Address body, uint64_t position) {
  const Layout& at = objects.layout();
  const auto entries = objects.number<uint32_t>(body, at.body_line_count);
  return entries <= 1 ? entries
                      : rank_of(objects, objects.pointer(body, at.body_line_index), position);
}

uint32_t first_line_of(const Objects& objects, Address body) {
  const auto line = objects.number<uint32_t>(body, objects.layout().body_first_line);
  return objects.layout().body_first_line_bytes == 8 ? line >> 1 : line;  // a Fixnum, or a C int
}

Backtraces::Backtraces(const Objects& objects, const Names& names, const Interpreter& ruby)
    : objects_(objects),
      at_(objects.layout()),
      names_(names),
      merges_handlers_(ruby.is_at_least(3, 4)),
      hides_builtins_(ruby.is_at_least(4, 0)),
      library_folder_("/ruby/" + series_of(ruby) + ".0/") {}

Frame::Origin Backtraces::origin_of(const std::string& file) {
  const auto has = [&](std::string_view part) { return file.find(part) != std::string::npos; };
  if (file.starts_with(kEvaluatedAt)) return origin_of(file.substr(kEvaluatedAt.size()));
  if (file.starts_with("<internal:")) return Frame::Origin::kStandardLibrary;
  if (is_in_gem(file) || has("/vendor_ruby/") || has("/site_ruby/")) {
    return Frame::Origin::kDependency;
  }
  if (!has(library_folder_)) return Frame::Origin::kUser;
  if (standard_library_.empty()) {
    standard_library_ = file.substr(0, file.find(library_folder_) + library_folder_.size());
  }
  return Frame::Origin::kStandardLibrary;
}

uint32_t Backtraces::line_at(Address body, Address pc) const {
  // Compiled code saves its position only before a call, and until then the slot holds anything.
  const uint64_t next = (pc - objects_.pointer(body, at_.body_code)) / 8;
  if (next > objects_.number<uint32_t>(body, at_.body_words)) return 0;
  const auto entries = objects_.number<uint32_t>(body, at_.body_line_count);
  const uint64_t rank = entries_up_to(objects_, body, next == 0 ? 0 : next - 1);
  if (rank == 0 || rank > entries) return 0;
  const Address entry = objects_.pointer(body, at_.body_lines) + (rank - 1) * at_.line_entry_bytes;
  return std::max(objects_.number<int32_t>(entry, 0), 0);
}

Backtraces::Place Backtraces::describe_ruby_frame(const SampledFrame& frame) {
  const Address body = objects_.pointer(frame.iseq, at_.iseq_body);
  const Address path = objects_.pointer(body, at_.body_path);
  const bool has_real_path = objects_.type_of(path) == ValueType::kArray;
  std::string label = objects_.string(objects_.pointer(body, at_.body_label));
  const std::string base = objects_.string(objects_.pointer(body, at_.body_base_label));
  if (label.empty() || !objects_.is_code(frame.iseq)) throw Error("one of its frames is damaged");

  Place place;
  place.frame.file = objects_.string(has_real_path ? objects_.array_at(path, 0) : path);
  if (has_real_path && objects_.type_of(objects_.array_at(path, 0)) != ValueType::kString) {
    throw Error("one of its frames is damaged");
  }
  place.frame.line = line_at(body, frame.pc);
  place.frame.origin = origin_of(place.frame.file);
  if (label == base) place.method = base;
  place.is_primitive = place.frame.file.starts_with("<internal:");
  place.shows_as_c =
      place.is_primitive &&
      (hides_builtins_ ||
       (at_.traced_as_c != kAbsent &&
        (objects_.number<uint32_t>(body, at_.body_builtin_attributes) & at_.traced_as_c) != 0));
  while (merges_handlers_ && (label.starts_with("rescue in ") || label.starts_with("ensure in "))) {
    label.erase(0, label.find(" in ") + 4);
    place.is_handler = true;
  }
  const bool is_method =
      !base.starts_with('<') || base.find_first_not_of("<=>") == std::string::npos;
  if (frame.method && is_method && label.ends_with(base)) {
    label.insert(label.size() - base.size(), names_.owner_of_method(frame.method));
  }
  place.frame.function = std::move(label);
  return place;
}

const Backtraces::Place& Backtraces::place_of(const SampledFrame& frame) {
  const std::tuple key(frame.iseq, frame.iseq ? frame.pc : Address(), frame.method);
  if (const auto found = places_.find(key); found != places_.end()) return found->second;
  if (frame.iseq) return places_[key] = describe_ruby_frame(frame);

  Place place{.method = names_.of_method(frame.method), .is_primitive = true, .shows_as_c = true};
  if (!place.method.empty()) {
    place.frame.function = names_.owner_of_method(frame.method) + place.method;
  }
  place.frame.origin = Frame::Origin::kStandardLibrary;
  return places_[key] = std::move(place);
}

Stack Backtraces::stack_of(const SampledFiber& fiber, std::vector<size_t>& indexes) {
  Stack stack{.error = fiber.error};
  std::vector<Frame>& frames = stack.frames;
  size_t placed = 0;  // the frames after these still lack the file and line of their caller
  bool is_merged = false;
  try {
    for (const SampledFrame& sampled : fiber.frames) {
      // Only the innermost frame can be one that has not yet saved its position.
      if (sampled.iseq && !sampled.pc && &sampled != &fiber.frames.front()) continue;
      const Place& place = place_of(sampled);
      if (std::exchange(is_merged, place.is_handler)) continue;
      if (hides_builtins_ && sampled.iseq && place.is_primitive) frames.resize(placed);
      indexes.resize(frames.size());
      indexes.push_back(&sampled - fiber.frames.data());
      frames.push_back(place.frame);
      if (place.shows_as_c) {
        frames.back().file.clear();
        frames.back().line = 0;
        continue;
      }
      for (; placed < frames.size(); ++placed) {
        frames[placed].file = place.frame.file;
        frames[placed].line = place.frame.line;
      }
    }
  } catch (const Error&) {
    stack.error = "one of its frames is damaged";
  }
  Frame::Origin callers = Frame::Origin::kUser;
  for (size_t index = frames.size(); index-- > 0;) {
    Frame& frame = frames[index];
    if (frame.origin == Frame::Origin::kUser && frame.file == kEvaluated) frame.origin = callers;
    if (frame.origin != Frame::Origin::kStandardLibrary) callers = frame.origin;
  }
  return stack;
}

std::optional<Frame> Backtraces::site_of(Address proc) try {
  if (objects_.data_name(proc) != "proc") return std::nullopt;
  const Address block = objects_.data(proc);
  if (objects_.number<uint32_t>(block, at_.block_type) != 0) return std::nullopt;
  const Address iseq = objects_.pointer(block, at_.block_iseq);
  Frame site = place_of({.iseq = iseq}).frame;
  site.line = first_line_of(objects_, objects_.pointer(iseq, at_.iseq_body));
  return site;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace biopsy::ruby
