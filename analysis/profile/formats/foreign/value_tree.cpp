#include "profile/formats/foreign/value_tree.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"

namespace biopsy {
namespace {

// Real files share names and paths, and come to a few times their size.
constexpr uint64_t kMostGrowth = 64;
constexpr uint64_t kFreeGrowth = 1 << 20;

}  // namespace

void refuse_at(size_t place, std::string_view what, std::string_view problem) {
  const std::string where = place == ValueTree::kNowhere ? "" : fmt::format(" at byte {}", place);
  throw Error(fmt::format("{}{} {}.", what, where, problem));
}

ValueTree::Id ValueTree::add(const Node& node) {
  if (node.spelled_size > kFreeGrowth + kMostGrowth * file_size_) {
    refuse_at(node.place, "the value", "repeats shared values more often than any profile does");
  }
  if (nodes_.size() == UINT32_MAX) refuse_at(node.place, "the value", "is one too many");
  nodes_.push_back(node);
  return static_cast<Id>(nodes_.size() - 1);
}

ValueTree::Id ValueTree::add_integer(size_t place, int64_t value) {
  return add({.kind = Kind::kInteger, .place = place, .integer = value});
}

ValueTree::Id ValueTree::add_real(size_t place, double value) {
  return add({.kind = Kind::kReal, .place = place, .real = value});
}

ValueTree::Id ValueTree::add_text(size_t place, std::string_view text) {
  return add({.kind = Kind::kText,
              .size = static_cast<uint32_t>(text.size()),
              .place = place,
              .spelled_size = 1 + text.size(),
              .text = text.data()});
}

ValueTree::Id ValueTree::add_container(size_t place, Kind kind, std::span<const Id> items) {
  Node node{.kind = kind,
            .size = static_cast<uint32_t>(items.size()),
            .place = place,
            .first_item = items_.size()};
  for (const Id item : items) {
    const uint64_t more = nodes_[item].spelled_size;
    node.spelled_size =
        node.spelled_size > UINT64_MAX - more ? UINT64_MAX : node.spelled_size + more;
  }
  items_.insert(items_.end(), items.begin(), items.end());
  return add(node);
}

void ValueTree::Value::refuse(std::string_view what, std::string_view problem) const {
  refuse_at(tree_->nodes_[id_].place, what, problem);
}

void ValueTree::Value::expect(Kind kind, std::string_view what, std::string_view problem) const {
  if (!is(kind)) refuse(what, problem);
}

int64_t ValueTree::Value::integer(std::string_view what) const {
  expect(Kind::kInteger, what, "is not a whole number");
  return tree_->nodes_[id_].integer;
}

double ValueTree::Value::number(std::string_view what) const {
  if (is(Kind::kInteger)) return static_cast<double>(integer(what));
  expect(Kind::kReal, what, "is not a number");
  if (!std::isfinite(tree_->nodes_[id_].real)) refuse(what, "is not finite");
  return tree_->nodes_[id_].real;
}

double ValueTree::Value::count(std::string_view what) const {
  const int64_t value = integer(what);
  if (value < 0) refuse(what, "is negative");
  if (value > int64_t{1} << 53) refuse(what, "is too large");
  return static_cast<double>(value);
}

std::string_view ValueTree::Value::text(std::string_view what) const {
  expect(Kind::kText, what, "is not text");
  return {tree_->nodes_[id_].text, tree_->nodes_[id_].size};
}

size_t ValueTree::Value::list_size(std::string_view what) const {
  expect(Kind::kList, what, "is not a list");
  return tree_->nodes_[id_].size;
}

size_t ValueTree::Value::map_size(std::string_view what) const {
  expect(Kind::kMap, what, "is not a table of keys and values");
  return tree_->nodes_[id_].size / 2;
}

ValueTree::Value ValueTree::Value::item(size_t index) const {
  return {*tree_, tree_->items_[tree_->nodes_[id_].first_item + index]};
}

std::optional<ValueTree::Value> ValueTree::Value::find(std::string_view name) const {
  const size_t size = map_size("the value");
  for (size_t index = 0; index < size; ++index) {
    if (!key(index).is(Kind::kText) || key(index).text("a key") != name) continue;
    if (!value(index).is(Kind::kNothing)) return value(index);
  }
  return std::nullopt;
}

ValueTree::Value ValueTree::Value::at(std::string_view name, std::string_view what) const {
  map_size(what);
  const std::optional<Value> found = find(name);
  if (!found) refuse(what, fmt::format("has no \"{}\"", name));
  return *found;
}

size_t SharedValues::reserve() {
  ids_.emplace_back();
  return ids_.size() - 1;
}

ValueTree::Id SharedValues::find(int64_t number, size_t place) const {
  if (number < 0 || static_cast<size_t>(number) >= ids_.size()) {
    refuse_at(place, "the reference", "is to no earlier value");
  }
  const std::optional<ValueTree::Id>& id = ids_[static_cast<size_t>(number)];
  if (!id) refuse_at(place, "the reference", "is to a value that contains it");
  return *id;
}

}  // namespace biopsy
