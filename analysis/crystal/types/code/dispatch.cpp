#include <algorithm>
#include <utility>

#include "crystal/types/code/code.h"
#include "crystal/types/code/known_values.h"

namespace biopsy::crystal {
namespace {

using namespace code;
using Condition = Instruction::Condition;
using Kind = Instruction::Kind;

// A path from where an object's id is loaded, on which the id is not yet settled.
struct Path {
  uint64_t at;
  KnownValues known;
  Register id_holder = kNoRegister;
  uint32_t added = 0;                 // the holder has the id plus this
  std::optional<uint32_t> compared;   // the constant behind the flags, in the holder's terms
  std::optional<uint32_t> last_case;  // of a jump table, once checked
  uint64_t default_case = 0;
  uint64_t table = 0;
  uint8_t entry_bytes = 0;
  uint64_t origin = 0;  // from which its entries count
  uint8_t shift = 0;
};

class Reader {
 public:
  Reader(const Image& image, const ElfFile::Symbol& function)
      : image_(image), function_(function) {}

  Dispatch read(Path first) && {
    constexpr int kMostSteps = 200;
    paths_.push_back(std::move(first));
    for (int steps = 0; !paths_.empty();) {
      Path path = std::move(paths_.back());
      paths_.pop_back();
      while (++steps < kMostSteps && step(path)) {
      }
    }
    // A function that several ids lead to is not of one class.
    const Dispatch all = found_;
    std::erase_if(found_, [&](const auto& branch) {
      return std::ranges::count(all, branch.second, &Dispatch::value_type::second) > 1;
    });
    return std::move(found_);
  }

 private:
  bool is_inside(uint64_t at) const { return at - function_.address < function_.size; }

  bool step(Path& path) {
    const auto next = is_inside(path.at) ? decode(image_, path.at) : std::nullopt;
    if (!next || next->kind == Kind::kCall || next->kind == Kind::kReturn ||
        next->kind == Kind::kTrap) {
      return false;
    }
    if (next->kind == Kind::kJump) {
      if (next->to.is_register()) read_table(path);
      return false;
    }
    path.at = next->next;
    if (next->kind == Kind::kBranch) return branch(*next, path);
    note_id(*next, path);
    path.known.run(*next);
    return path.known.has_object() &&
           (path.id_holder != kNoRegister || path.compared || path.table != 0);
  }

  static void note_id(const Instruction& next, Path& path) {
    const auto is_id = [&](const Operand& o) {
      return o.is_register() && o.base == path.id_holder && o.bytes >= 4;
    };
    const bool has_id = path.id_holder != kNoRegister;
    const auto constant = static_cast<uint32_t>(next.from.value);
    if (next.writes_flags) path.compared.reset();
    if (has_id && next.from.index == path.id_holder && next.from.bytes <= sizeof(int32_t)) {
      path.origin = path.table = path.known.constant_in(next.from.base).value_or(0);
      path.entry_bytes = next.from.bytes;
    } else if (path.table != 0 && next.kind == Kind::kAdd && next.from.is_register()) {
      path.origin = path.known.constant_of(next.left).value_or(path.origin);
      path.shift = next.shift;
    }
    if (next.kind == Kind::kCompare && is_id(next.to) && next.from.is_constant()) {
      path.compared = constant;
    } else if (next.kind == Kind::kAdd && is_id(next.left) && next.from.is_constant()) {
      path.id_holder = next.to.base;
      path.added += constant;
      path.last_case.reset();
    } else if (has_id && (next.written & bit_of(path.id_holder)) != 0) {
      path.id_holder = kNoRegister;
    }
  }

  bool branch(const Instruction& next, Path& path) {
    if (!path.compared) return false;
    const uint64_t target = next.to.value;
    const uint32_t id = *path.compared - path.added;
    if (next.condition == Condition::kEqual) {
      settle(id, target, path.known);
    } else if (next.condition == Condition::kUnequal) {
      settle(id, std::exchange(path.at, target), path.known);
    } else {
      paths_.push_back(path);
      paths_.back().at = target;
      if (next.condition == Condition::kAbove) {
        path.last_case = path.compared;
        path.default_case = target;
      }
    }
    return true;
  }

  void read_table(const Path& path) {
    constexpr uint32_t kMostCases = 1024;
    if (path.table == 0 || !path.last_case || *path.last_case >= kMostCases) return;
    for (uint32_t index = 0; index <= *path.last_case; ++index) {
      const auto entry = image_.read<int32_t>(path.table + uint64_t{index} * path.entry_bytes);
      if (!entry) continue;
      const int64_t distance =
          path.entry_bytes == sizeof(int32_t) ? *entry : *entry & ((1 << 8 * path.entry_bytes) - 1);
      const uint64_t at = path.origin + (static_cast<uint64_t>(distance) << path.shift);
      if (at != path.default_case) settle(index - path.added, at, path.known);
    }
  }

  // Runs straight on to the first call.
  void settle(uint32_t id, uint64_t at, KnownValues known) {
    constexpr int kMostSteps = 16;
    for (int steps = 0; steps < kMostSteps && is_inside(at); ++steps) {
      const auto next = decode(image_, at);
      if (!next || next->kind == Kind::kBranch || next->kind == Kind::kReturn ||
          next->kind == Kind::kTrap)
        return;
      if (next->kind == Kind::kCall || next->kind == Kind::kJump) {
        if (!next->to.is_constant() || is_inside(next->to.value)) return;
        if (known.has_object_in(instruction_set_of(image_).first_argument))
          found_[id] = next->to.value;
        return;
      }
      known.run(*next);
      at = next->next;
    }
  }

  const Image& image_;
  const ElfFile::Symbol& function_;
  std::vector<Path> paths_;
  Dispatch found_;
};

std::optional<Path> path_from_load(const Image& image, uint64_t at) {
  const auto load = decode(image, at);
  if (!load || !load->from.is_plain_memory() || load->from.bytes != sizeof(uint32_t) ||
      load->from.value != 0 || load->from.base == kNoRegister) {
    return std::nullopt;
  }
  Path path{.at = load->next, .known = KnownValues(image), .id_holder = load->to.base};
  path.known.put_object_in(load->from.base);
  path.known.run(*load);
  return path;
}

}  // namespace

std::vector<Dispatch> find_dispatches(const Image& image) {
  std::vector<Dispatch> dispatches;
  if (image.file() == nullptr || image.file()->is_stripped()) return dispatches;
  instruction_set_of(image).for_each_load_of_id(image, [&](uint64_t at, uint64_t /*named*/) {
    std::optional<Path> path = path_from_load(image, at);
    const ElfFile::Symbol* function = path ? image.file()->function_at(path->at) : nullptr;
    if (function == nullptr) return;
    Dispatch dispatch = Reader(image, *function).read(std::move(*path));
    if (dispatch.size() > 1) dispatches.push_back(std::move(dispatch));
  });
  return dispatches;
}

}  // namespace biopsy::crystal
