#include <algorithm>
#include <utility>

#include "crystal/arch/x86_64/types/machine.h"
#include "crystal/types/code.h"

namespace biopsy::crystal {
namespace {

using x86_64::decode;
using x86_64::Instruction;
using x86_64::Machine;
using x86_64::Operand;
using x86_64::Register;
using Condition = Instruction::Condition;
using Kind = Instruction::Kind;

// A path from where an object's id is loaded, on which the id is not yet settled.
struct Path {
  uint64_t at;
  Machine machine;
  Register id_holder = x86_64::kNoRegister;
  uint32_t added = 0;                 // the holder has the id plus this
  std::optional<uint32_t> compared;   // the constant behind the flags, in the holder's terms
  std::optional<uint32_t> last_case;  // of a jump table, once checked
  uint64_t default_case = 0;
  uint64_t table = 0;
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
    path.machine.run(*next);
    return path.machine.has_object() &&
           (path.id_holder != x86_64::kNoRegister || path.compared || path.table != 0);
  }

  static void note_id(const Instruction& next, Path& path) {
    const auto is_id = [&](const Operand& o) {
      return o.is_register() && o.base == path.id_holder && o.bytes >= 4;
    };
    const bool has_id = path.id_holder != x86_64::kNoRegister;
    const auto constant = static_cast<uint32_t>(next.from.value);
    if (next.writes_flags) path.compared.reset();
    if (has_id && next.from.index == path.id_holder && next.from.bytes == sizeof(int32_t)) {
      path.table = path.machine.constant_in(next.from.base).value_or(0);
    }
    if (next.kind == Kind::kCompare && is_id(next.to) && next.from.is_constant()) {
      path.compared = constant;
    } else if (next.kind == Kind::kAdd && is_id(next.to) && next.from.is_constant()) {
      path.added += constant;
      path.last_case.reset();
    } else if (has_id && (next.written >> path.id_holder & 1) != 0) {
      path.id_holder = x86_64::kNoRegister;
    }
  }

  bool branch(const Instruction& next, Path& path) {
    if (!path.compared) return false;
    const uint64_t target = next.to.value;
    const uint32_t id = *path.compared - path.added;
    if (next.condition == Condition::kEqual) {
      settle(id, target, path.machine);
    } else if (next.condition == Condition::kUnequal) {
      settle(id, std::exchange(path.at, target), path.machine);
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
      const auto distance = image_.read<int32_t>(path.table + index * sizeof(int32_t));
      if (!distance || path.table + *distance == path.default_case) continue;
      settle(index - path.added, path.table + *distance, path.machine);
    }
  }

  // Runs straight on to the first call.
  void settle(uint32_t id, uint64_t at, Machine machine) {
    constexpr int kMostSteps = 16;
    for (int steps = 0; steps < kMostSteps && is_inside(at); ++steps) {
      const auto next = decode(image_, at);
      if (!next || next->kind == Kind::kBranch || next->kind == Kind::kReturn ||
          next->kind == Kind::kTrap)
        return;
      if (next->kind == Kind::kCall || next->kind == Kind::kJump) {
        if (!next->to.is_constant() || is_inside(next->to.value)) return;
        if (machine.has_object_in(x86_64::kRdi)) found_[id] = next->to.value;
        return;
      }
      machine.run(*next);
      at = next->next;
    }
  }

  const Image& image_;
  const ElfFile::Symbol& function_;
  std::vector<Path> paths_;
  Dispatch found_;
};

// Looks at bytes, as decoding all code would take too long: `mov eax, [base]`, or into ecx or edx.
std::optional<Path> path_from_load(const Image& image, uint64_t opcode) {
  constexpr uint8_t kFirstModrmOfEbx = 0x18;
  const uint8_t prefix = image.read<uint8_t>(opcode - 1).value_or(0);
  if (image.read<uint8_t>(opcode + 1).value_or(0xff) >= kFirstModrmOfEbx) return std::nullopt;
  const auto load = decode(image, (prefix & 0xf0) == 0x40 ? opcode - 1 : opcode);
  if (!load || !load->from.is_plain_memory() || load->from.bytes != sizeof(uint32_t) ||
      load->from.value != 0 || load->from.base == x86_64::kNoRegister) {
    return std::nullopt;
  }
  Path path{.at = load->next, .machine = Machine(image), .id_holder = load->to.base};
  path.machine.put_object_in(load->from.base);
  path.machine.run(*load);
  return path;
}

}  // namespace

std::vector<Dispatch> find_dispatches(const Image& image) {
  std::vector<Dispatch> dispatches;
  if (image.file() == nullptr || image.file()->is_stripped()) return dispatches;
  for (const Image::Segment& segment : image.segments()) {
    if (!segment.executable) continue;
    const std::string_view code = segment.bytes;
    for (size_t at = code.find('\x8b'); at != code.npos; at = code.find('\x8b', at + 1)) {
      std::optional<Path> path = path_from_load(image, segment.address + at);
      const ElfFile::Symbol* function = path ? image.file()->function_at(path->at) : nullptr;
      if (function == nullptr) continue;
      Dispatch dispatch = Reader(image, *function).read(std::move(*path));
      if (dispatch.size() > 1) dispatches.push_back(std::move(dispatch));
    }
  }
  return dispatches;
}

}  // namespace biopsy::crystal
