#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "crystal/types/code/code.h"
#include "crystal/types/code/known_values.h"

namespace biopsy::crystal {
namespace {

using namespace code;
using Kind = Instruction::Kind;

struct Allocator {
  bool pointer_free = false;
  bool optimized = true;
};
using Allocators = std::map<uint64_t, Allocator>;

Allocators named_allocators(const Image& image) {
  Allocators found;
  if (image.file() == nullptr) return found;
  for (const bool pointer_free : {false, true}) {
    const std::string name = pointer_free ? "malloc_atomic" : "malloc";
    const auto add = [&](const std::string& symbol, bool optimized) {
      if (const auto* defined = image.file()->symbol_named(symbol)) {
        found[defined->address] = {pointer_free, optimized};
      }
    };
    add("__crystal_" + name + "64", false);
    add("*GC::" + name + "<UInt64>:Pointer(Void)", true);
    add("GC_" + name, true);
    const std::optional<uint64_t> slot = image.import_slot("GC_" + name);
    if (!slot) continue;
    instruction_set_of(image).for_each_library_stub(image, [&](uint64_t stub, uint64_t target) {
      if (target == *slot) found[stub] = {pointer_free, true};
    });
  }
  return found;
}

struct Path {
  uint64_t at;
  KnownValues known;
  bool just_made_result = false;
};

// Runs on to the store of the id, which follows the initial values of instance variables.
std::optional<uint32_t> run_to_type_id(const Image& image, Path& path, int steps) {
  while (steps-- > 0 && path.known.has_object()) {
    const auto step = decode(image, path.at);
    if (!step || step->kind == Kind::kReturn || step->kind == Kind::kTrap) break;
    if (step->kind == Kind::kJump && !step->to.is_constant()) break;
    if (step->kind == Kind::kCall && never_returns(image, step->to.value)) break;
    path.at = step->kind == Kind::kJump ? step->to.value : step->next;
    if (step->kind == Kind::kMove && path.known.is_header(step->to) && step->to.bytes >= 4) {
      const auto stored = static_cast<uint32_t>(path.known.constant_of(step->from).value_or(0));
      if (stored != 0) return stored;
    }
    path.known.run(*step);
  }
  return std::nullopt;
}

// Where the object joins a union, code tests its id, and the branches for other classes would
// seem to be given it too.
bool may_join_union(const Instruction& step, const KnownValues& known, uint32_t type_id) {
  if (step.kind == Kind::kCompare) return known.is_header(step.to);
  if (step.kind != Kind::kMove) return false;
  return known.is_header(step.from) || (step.from.is_constant() && step.from.value == type_id);
}

// Notes what is done with the object on any path through the rest of its function.
// Returns the globals that it is stored in.
std::vector<uint64_t> follow(const Image& image, Path first, Site& site) {
  constexpr size_t kMostSteps = 1000;
  const ElfFile::Symbol* function = image.file()->function_at(first.at);
  const InstructionSet& set = instruction_set_of(image);
  std::vector<uint64_t> globals;
  if (function == nullptr) return globals;
  const auto is_inside = [&](uint64_t at) { return at - function->address < function->size; };
  std::unordered_set<uint64_t> seen;
  std::vector<Path> paths{std::move(first)};
  while (!paths.empty()) {
    Path path = std::move(paths.back());
    paths.pop_back();
    KnownValues& known = path.known;
    while (seen.size() < kMostSteps && known.has_object() && is_inside(path.at) &&
           seen.insert(path.at).second) {
      const auto step = decode(image, path.at);
      if (!step || step->kind == Kind::kTrap || may_join_union(*step, known, site.type_id)) break;
      if (step->kind == Kind::kReturn) {
        // Where a result is unused, the optimizer leaves whatever was last in its register.
        site.returned |= path.just_made_result;
        break;
      }
      const bool is_direct = step->to.is_constant();
      const uint64_t target = step->to.value;
      const bool calls =
          step->kind == Kind::kCall || (step->kind == Kind::kJump && !is_inside(target));
      if (calls && is_direct && known.has_object_in(set.first_argument))
        site.given_to.push_back(target);
      if (calls && never_returns(image, target)) break;
      if (step->kind == Kind::kBranch) paths.push_back({target, known});
      const auto global = step->kind == Kind::kMove ? known.address_of(step->to) : std::nullopt;
      if (global && step->from.is_register() && known.has_object_in(step->from.base)) {
        globals.push_back(*global);
      }

      known.run(*step);
      if (step->to.base == set.result || step->from.base == set.result || calls ||
          !known.has_object_in(set.result)) {
        path.just_made_result =
            (step->written & bit_of(set.result)) != 0 && known.has_object_in(set.result);
      }
      path.at = step->kind == Kind::kJump ? target : step->next;
    }
  }
  return globals;
}

// Goes on from where the globals that sites fill are loaded: `@@values << text`.
void follow_globals(const Image& image, const std::map<uint64_t, size_t>& site_of_global,
                    std::vector<Site>& sites) {
  constexpr size_t kEnough = 16;
  instruction_set_of(image).for_each_load_of_global(image, [&](uint64_t at, uint64_t global) {
    const auto filler = site_of_global.find(global);
    if (filler == site_of_global.end() || sites[filler->second].given_to.size() > kEnough) return;
    const auto load = decode(image, at);
    if (!load || load->kind != Kind::kMove || !load->to.is_register() ||
        load->to.bytes != sizeof(uint64_t))
      return;
    Site& site = sites[filler->second];
    Path path{load->next, KnownValues(image)};
    path.known.put_object_in(load->to.base);
    Site uses{.type_id = site.type_id};
    follow(image, std::move(path), uses);
    site.given_to.insert(site.given_to.end(), uses.given_to.begin(), uses.given_to.end());
  });
}

std::optional<Site> site_at(const Image& image, uint64_t call, Path& path, int steps) {
  constexpr uint64_t kLargestInstance = 1 << 24;
  constexpr uint32_t kLargestId = 1 << 20;
  const InstructionSet& set = instruction_set_of(image);
  path.known = set.known_before(image, call);
  const uint64_t bytes = path.known.constant_in(set.first_argument).value_or(0);
  if (bytes < sizeof(uint32_t) || bytes > kLargestInstance) return std::nullopt;
  if (const auto step = decode(image, call)) path.known.run(*step);
  path.known.put_object_in(set.result);
  // A StaticArray's initial value is copied in item by item.
  steps *= 1 + static_cast<int>(std::min<uint64_t>(bytes, 1 << 16) / 256);
  const std::optional<uint32_t> id = run_to_type_id(image, path, steps);
  if (!id || *id > kLargestId) return std::nullopt;
  return Site{.call = call, .type_id = *id, .bytes = static_cast<uint32_t>(bytes)};
}

// Without symbols, the allocator is the function whose results get the most different ids. The one
// for pointer-free blocks is its neighbour.
Allocators allocators_by_use(const Image& image) {
  constexpr size_t kFewestIds = 16;
  constexpr int kSteps = 24;
  constexpr uint64_t kNear = 32;
  std::map<uint64_t, std::set<uint32_t>> ids;
  instruction_set_of(image).for_each_call(image, [&](uint64_t call, uint64_t target) {
    if (image.segment_at(target) == nullptr) return;
    Path path{call + instruction_set_of(image).call_bytes, KnownValues(image)};
    if (const auto site = site_at(image, call, path, kSteps)) ids[target].insert(site->type_id);
  });
  const auto best =
      std::ranges::max_element(ids, {}, [](const auto& of) { return of.second.size(); });
  if (best == ids.end() || best->second.size() < kFewestIds) return {};
  Allocators found;
  for (const auto& [target, _] : ids) {
    if (target + kNear - best->first <= 2 * kNear) found[target] = {target != best->first, true};
  }
  return found;
}

}  // namespace

std::vector<Site> find_sites(const Image& image) {
  constexpr int kStepsToId = 2000;
  constexpr int kMostFollowed = 8;
  Allocators allocators = named_allocators(image);
  // A file of symbols alone names Crystal's wrappers, but not the imports behind them.
  if (std::ranges::none_of(allocators, [](const auto& each) { return each.second.optimized; })) {
    allocators.merge(allocators_by_use(image));
  }

  std::vector<Site> sites;
  std::unordered_map<uint32_t, int> followed;
  std::map<uint64_t, size_t> site_of_global;
  instruction_set_of(image).for_each_call(image, [&](uint64_t call, uint64_t target) {
    const auto allocator = allocators.find(target);
    if (allocator == allocators.end()) return;
    Path path{call + instruction_set_of(image).call_bytes, KnownValues(image)};
    std::optional<Site> site = site_at(image, call, path, kStepsToId);
    if (!site) return;
    site->pointer_free = allocator->second.pointer_free;
    site->optimized = allocator->second.optimized;
    if (image.file() != nullptr && followed[site->type_id]++ < kMostFollowed) {
      for (const uint64_t global : follow(image, std::move(path), *site))
        site_of_global[global] = sites.size();
    }
    sites.push_back(std::move(*site));
  });
  if (!site_of_global.empty()) follow_globals(image, site_of_global, sites);
  return sites;
}

}  // namespace biopsy::crystal
