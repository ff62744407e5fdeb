#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

// Plain data from a file. A value may be shared, but none contains itself, and spelling all of them
// out would take a bounded multiple of the file's size. Text refers into the file's bytes.
class ValueTree {
 public:
  using Id = uint32_t;
  enum class Kind : uint8_t { kNothing, kInteger, kReal, kText, kList, kMap };

  static constexpr size_t kNowhere = SIZE_MAX;  // for a place that is not known
  static constexpr size_t kMostDepth = 100;

  // Each accessor throws an Error that names `what` and its place, unless the value is of its kind.
  class Value {
   public:
    Value(const ValueTree& tree, Id id) : tree_(&tree), id_(id) {}

    bool is(Kind kind) const { return tree_->nodes_[id_].kind == kind; }

    int64_t integer(std::string_view what) const;
    double number(std::string_view what) const;  // finite
    double count(std::string_view what) const;   // whole, and not negative
    std::string_view text(std::string_view what) const;
    size_t list_size(std::string_view what) const;
    size_t map_size(std::string_view what) const;

    // The index must be below the size.
    Value item(size_t index) const;
    Value key(size_t index) const { return item(2 * index); }
    Value value(size_t index) const { return item(2 * index + 1); }

    // In a map. A key whose value is nothing counts as absent.
    std::optional<Value> find(std::string_view name) const;
    Value at(std::string_view name, std::string_view what) const;

    [[noreturn]] void refuse(std::string_view what, std::string_view problem) const;

   private:
    void expect(Kind kind, std::string_view what, std::string_view problem) const;

    const ValueTree* tree_;
    Id id_;
  };

  explicit ValueTree(size_t file_size) : file_size_(file_size) {}

  Id add_nothing(size_t place) { return add({.kind = Kind::kNothing, .place = place}); }
  Id add_integer(size_t place, int64_t value);
  Id add_real(size_t place, double value);
  Id add_text(size_t place, std::string_view text);

  // A map's items are its keys and values by turns.
  Id add_container(size_t place, Kind kind, std::span<const Id> items);

  Value operator[](Id id) const { return {*this, id}; }

 private:
  struct Node {
    Kind kind;
    uint32_t size = 0;  // of the text, or of the items
    size_t place;
    uint64_t spelled_size = 1;
    union {
      int64_t integer = 0;
      double real;
      const char* text;
      size_t first_item;
    };
  };

  Id add(const Node& node);

  size_t file_size_;
  std::vector<Node> nodes_;
  std::vector<Id> items_;
};

// The values that later ones may refer to by number. A number is given out when its value starts.
class SharedValues {
 public:
  size_t reserve();
  ValueTree::Id fill(size_t number, ValueTree::Id id) { return *(ids_[number] = id); }
  ValueTree::Id add(ValueTree::Id id) { return fill(reserve(), id); }

  // `place` is the reference's.
  ValueTree::Id find(int64_t number, size_t place) const;

 private:
  std::vector<std::optional<ValueTree::Id>> ids_;
};

// Throws an Error: "`what` at byte 12 `problem`."
[[noreturn]] void refuse_at(size_t place, std::string_view what, std::string_view problem);

}  // namespace biopsy
