#include "workflows/leaks/process_growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/budget/budget.h"
#include "fibers/snapshot.h"
#include "findings/vitals.h"
#include "heap/graph/vocabulary.h"
#include "heap/leaks/contents.h"
#include "runtime/tracing_switch.h"
#include "target/live_process.h"
#include "workflows/leaks/resident_size.h"

namespace biopsy {
namespace {

constexpr size_t kMostReadings = 100'000;

// Also drops the fibers that have ended since the last snapshot.
void ask_for_spawn_sites(WorkflowContext& context, const Runtime& runtime, Target& target,
                         const std::string& symbols_file, std::vector<SeenFiber>& fibers) {
  const auto* reader = runtime.find<FiberReader>();
  if (fibers.empty() || reader == nullptr) return;
  const FiberOptions options{.reachability = false, .symbols_file = symbols_file};
  FiberSnapshot snapshot;
  try {
    snapshot = reader->read_fibers(target, options, context.monitor());
  } catch (const Error& error) {
    context.monitor().check();  // a --timeout is an Error too
    context.monitor().warn(
        fmt::format("Cannot tell where the fibers were spawned: {}", error.what()));
    return;
  }
  context.add_pause(snapshot.pause);
  std::unordered_map<Address, const Frame*> sites;
  for (const Fiber& fiber : snapshot.fibers) sites[fiber.id] = snapshot.spawn_site_of(fiber);
  std::erase_if(fibers, [&](const SeenFiber& fiber) { return !sites.contains(fiber.address); });
  for (SeenFiber& fiber : fibers) {
    if (const Frame* site = sites[fiber.address]) fiber.spawned_at = {site->file, site->line};
  }
}

std::optional<uint64_t> count_of(std::optional<double> figure) {
  return figure ? std::optional(static_cast<uint64_t>(*figure)) : std::nullopt;
}

}  // namespace

ProcessGrowth::ProcessGrowth(WorkflowContext& context, const Runtime& runtime, Target& target,
                             DumpOptions options, const HeapColumns& columns)
    : context_(context),
      runtime_(runtime),
      target_(target),
      options_(std::move(options)),
      columns_(columns),
      snapshots_(context.monitor()) {}

void ProcessGrowth::take_snapshot(Duration now) {
  snapshots_.make_room();
  // Just before the heap, which is of the instant at which the taking starts.
  const Vitals collector = read_collector();
  const uint64_t tracing = bytes_of_tracing();
  malloc_ = read_malloc();
  const ResidentMappings mappings(target_);
  const size_t earlier_readings = readings_.size();
  read_size();

  TakenHeap taken = take_heap(runtime_, target_, options_, columns_, context_.monitor());
  context_.add_pause(taken.pause);
  snapshots_.add(std::move(taken.heap), now);
  if (mappings.empty() || readings_.size() == earlier_readings) return;

  const Heap& heap = *snapshots_.newest();
  const Tally live = snapshots_.digests().back().reachable;
  MemoryAccount account = mappings.account_for(runtime_.require<HeapReader>(target_), heap,
                                               live.bytes, readings_.back().bytes, tracing, malloc_,
                                               count_of(collector[Gauge::kHeap]));
  account.garbage_share =
      1 - static_cast<double>(live.objects) / std::max<double>(heap.graph().object_count(), 1);
  account.collections = count_of(collector[Gauge::kCollections]);
  accounts_.push_back(account);
}

void ProcessGrowth::drop_last_but_one() {
  if (accounts_.size() == snapshots_.count()) accounts_.erase(accounts_.end() - 2);
  snapshots_.drop_last_but_one();
}

void ProcessGrowth::read_size() {
  const auto* process = dynamic_cast<const LiveProcess*>(&target_);
  const auto usage = process != nullptr ? process->processes().usage(process->pid()) : std::nullopt;
  if (!usage) return;
  if (readings_.size() == kMostReadings) {
    std::erase_if(readings_, [index = 0](const SizeReading&) mutable { return index++ % 2 == 1; });
  }
  readings_.push_back({Clock::now() - start_, usage->unreclaimable_bytes});
}

std::optional<ResidentSize> ProcessGrowth::resident() const {
  return accounts_.empty() ? std::nullopt : std::optional(accounts_.back().resident);
}

std::optional<MallocUse> ProcessGrowth::read_malloc() const try {
  return native::read_malloc(target_, {.makes_copy = false}, context_.monitor());
} catch (const Error&) {
  context_.monitor().check();  // a --timeout is an Error too
  return std::nullopt;
} catch (const OverBudget&) {
  return std::nullopt;  // a heap may still fit where the list of all free chunks does not
}

Vitals ProcessGrowth::read_collector() try {
  Vitals vitals;
  const auto* reader = runtime_.find<CollectorReader>();
  if (!collector_ && reader != nullptr) collector_ = reader->open_collector(target_);
  if (collector_) collector_(vitals);
  return vitals;
} catch (const Error&) {
  return {};  // garbage is then given the benefit of the doubt
}

uint64_t ProcessGrowth::bytes_of_tracing() const {
  const auto* tracing = runtime_.find<TracingSwitch>();
  const auto load = tracing != nullptr ? tracing->tracing_load(target_) : std::nullopt;
  return load ? load->bytes_each * target_.try_read<uint64_t>(load->entries).value_or(0) : 0;
}

// The finalizers of garbage pile up too, until the next collection. So a copy has one.
void ProcessGrowth::confirm_finalizers(std::vector<LeakSuspect>& suspects) try {
  const auto suspect = std::ranges::find_if(suspects, &LeakSuspect::is_of_finalizers);
  if (suspect == suspects.end()) return;
  DumpOptions options = options_;
  options.collect_first = true;
  const TakenHeap taken =
      take_heap(runtime_, target_, options, {.labels = false}, context_.monitor());
  context_.add_pause(taken.pause);
  const std::vector<RootSet>& roots = taken.heap->graph().root_sets();
  const auto set = std::ranges::find(roots, kFinalizerRoot, &RootSet::name);
  const uint64_t left = set != roots.end() ? set->objects.size() : 0;
  if (left + suspect->growth_entries / 2 < suspect->path.front().entries) suspects.erase(suspect);
} catch (const Error& error) {
  context_.monitor().check();  // a --timeout is an Error too
  context_.monitor().warn(
      fmt::format("Cannot tell whether the finalizers outlast a collection: {}", error.what()));
}

LeakHunt ProcessGrowth::judge() {
  LeakHunt hunt = snapshots_.judge(Spacing::kTimed);
  hunt.elapsed = snapshots_.elapsed();
  const std::shared_ptr<Heap>& heap = snapshots_.newest();
  const bool can_be_asked = heap != nullptr;  // else it has exited, or cannot be copied any more
  if (accounts_.size() >= kLeastSnapshots) {
    const auto wraps_native_memory = [&](const LeakSuspect& suspect) {
      return suspect.kind == LeakSuspect::Kind::kFibers ||
             (heap && own_native_memory(typical_objects(heap->graph(), suspect), *heap, target_));
    };
    hunt.is_garbage_piling_up =
        add_native_growth(hunt.suspects, readings_, accounts_, wraps_native_memory);
    hunt.resident = resident();
    hunt.malloc = malloc_;
    hunt.resident_growth =
        static_cast<int64_t>(hunt.resident->total() - accounts_.front().resident.total());
  }
  snapshots_.make_room();

  // That takes a copy, which --in-place rules out.
  if (can_be_asked && !options_.in_place) confirm_finalizers(hunt.suspects);
  for (LeakSuspect& suspect : hunt.suspects) {
    if (can_be_asked)
      ask_for_spawn_sites(context_, runtime_, target_, options_.symbols_file, suspect.new_fibers);
  }
  merge_namesakes(hunt.suspects);
  return hunt;
}

}  // namespace biopsy
