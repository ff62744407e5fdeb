#include "heap/leaks/native_growth.h"

#include <algorithm>

#include "heap/leaks/pace.h"

namespace biopsy {
namespace {

constexpr size_t kWindows = 6;
constexpr int64_t kSlightFall = 10;  // below this part of the gain, a fall counts as a pause
constexpr int64_t kLeastBytes = 1 << 20;
constexpr int64_t kLeastPart = 200;  // of the whole

// In a few seconds, new threads may still be warming up malloc's arenas. Twice as much is asked
// for.
constexpr Duration kShortRun = std::chrono::seconds(10);

// A collector keeps room in proportion to what is live, and malloc has its overhead.
constexpr int64_t kMostOverheadOfObjects = 2;

// With fewer, garbage may simply be piling up for the next.
constexpr uint64_t kCollectionsThatClearGarbage = 3;

int64_t rise(uint64_t from, uint64_t to) {
  return to > from ? static_cast<int64_t>(to - from) : 0;
}

int64_t least_that_matters(uint64_t whole) {
  return std::max(kLeastBytes, static_cast<int64_t>(whole) / kLeastPart);
}

// Pages that live objects do not need are taken for garbage that outlasts minor collections. Its
// buffers grow in step, and a snapshot just after a collection sees little of either.
int64_t garbage_in_new_pages(std::span<const MemoryAccount> accounts) {
  const MemoryAccount& first = accounts.front();
  const MemoryAccount& last = accounts.back();
  if (!first.objects_use_malloc || !first.heap_bytes || !last.heap_bytes) return 0;
  const auto ratio = [](auto part, auto whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 1;
  };
  const double live_in_pages = std::min(ratio(*last.heap_bytes, last.live_bytes), 1.0);
  const double pages = static_cast<double>(rise(*first.heap_bytes, *last.heap_bytes)) -
                       live_in_pages * static_cast<double>(rise(first.live_bytes, last.live_bytes));
  std::vector<double> with_buffers;  // for each byte of a slot
  for (const MemoryAccount& each : accounts) {
    const double slots = each.garbage_share * static_cast<double>(each.heap_bytes.value_or(0));
    with_buffers.push_back(std::max(ratio(each.garbage_bytes, slots), 1.0));
  }
  std::ranges::sort(with_buffers);  // for the median, as one large string may have just died
  return static_cast<int64_t>(std::max(pages, 0.0) * with_buffers[accounts.size() / 2]) * 5 / 4;
}

int64_t growth_of_garbage(std::span<const MemoryAccount> accounts) {
  const MemoryAccount& first = accounts.front();
  const MemoryAccount& last = accounts.back();
  if (first.collections && last.collections &&
      *last.collections - *first.collections >= kCollectionsThatClearGarbage) {
    return 0;
  }
  // A snapshot misses the peak just before a collection, so the fastest pace is taken throughout.
  int64_t fastest = 0;
  for (size_t i = 1; i < accounts.size(); ++i) {
    fastest = std::max(fastest, rise(accounts[i - 1].garbage_bytes, accounts[i].garbage_bytes));
  }
  return fastest * (std::ssize(accounts) - 1) * 5 / 4;
}

// How far the steps of a part are from those of an even growth by `bytes`.
int64_t unevenness(std::span<const MemoryAccount> accounts, uint64_t ResidentSize::*part,
                   int64_t bytes) {
  int64_t sum = 0;
  for (size_t i = 1; i < accounts.size(); ++i) {
    const auto step =
        static_cast<int64_t>(accounts[i].resident.*part - accounts[i - 1].resident.*part);
    sum += std::abs(step - bytes / (std::ssize(accounts) - 1));
  }
  return sum;
}

std::string part_that_grew(std::span<const MemoryAccount> accounts, int64_t bytes) {
  const MemoryAccount& first = accounts.front();
  const MemoryAccount& last = accounts.back();
  const auto growth_of = [&](uint64_t ResidentSize::*part) {
    return rise(first.resident.*part, last.resident.*part);
  };
  // A part that rises and falls may have been low in the first snapshot and high in the last.
  const auto explains_it = [&](uint64_t ResidentSize::*part) {
    return 2 * growth_of(part) > bytes && (2 * growth_of(&ResidentSize::malloc) <= bytes ||
                                           unevenness(accounts, part, bytes) <=
                                               unevenness(accounts, &ResidentSize::malloc, bytes));
  };
  if (explains_it(&ResidentSize::stacks)) return "stacks";
  if (explains_it(&ResidentSize::mapped_files)) return "mapped_files";
  if (explains_it(&ResidentSize::other)) return "other";
  // Without malloc's figures, those mappings count as its own. A block that came between the
  // reading of those figures and that of the mappings passes for one, so it must have grown earlier
  // too.
  const int64_t earlier =
      rise(first.resident.anonymous, accounts.last(2).front().resident.anonymous);
  if (first.in_use_of_malloc && explains_it(&ResidentSize::anonymous) && 8 * earlier > bytes) {
    return "anonymous";
  }
  const int64_t heap = rise(first.heap_bytes.value_or(0), last.heap_bytes.value_or(0));
  return 2 * (heap - rise(first.live_bytes, last.live_bytes)) > bytes ? "garbage_and_free"
                                                                      : "malloc";
}

void charge(LeakSuspect& suspect, int64_t bytes) {
  suspect.native_bytes += bytes;
  suspect.growth.bytes += bytes;
}

// Of what is in use of malloc. Only its changes mean anything, since slots are not malloc's.
int64_t besides_objects(const MemoryAccount& account) {
  return rise(0, account.in_use_of_malloc.value_or(0)) - rise(0, account.injected_bytes) -
         (account.objects_use_malloc ? rise(0, account.live_bytes + account.garbage_bytes) : 0);
}

struct MallocGrowth {
  int64_t used = 0, free = 0;
};

MallocGrowth growth_of_malloc(const MemoryAccount& from, const MemoryAccount& to) {
  return {std::max<int64_t>(besides_objects(to) - besides_objects(from), 0),
          rise(from.resident.free_in_malloc.value_or(0), to.resident.free_in_malloc.value_or(0))};
}

struct NativeGrowth {
  int64_t bytes = 0;
  std::string part;
  bool has_figures = false;  // the part is malloc's, which says what it has in use
  MallocGrowth in_malloc{};
};

NativeGrowth locate_growth(std::span<const MemoryAccount> accounts, int64_t bytes) {
  const MemoryAccount& first = accounts.front();
  const MemoryAccount& last = accounts.back();
  NativeGrowth growth{bytes, part_that_grew(accounts, bytes)};
  growth.has_figures = growth.part == "malloc" && first.in_use_of_malloc && last.in_use_of_malloc;
  growth.in_malloc = growth_of_malloc(first, last);
  return growth;
}

// Minor collections leave old garbage, so that may pile up however many there were. A snapshot
// misses what is dead and not yet swept, so the last but one may tell instead. Garbage that rose by
// far more than the process has only come and gone.
bool is_only_garbage(std::span<const MemoryAccount> accounts, const NativeGrowth& growth) {
  const MemoryAccount& first = accounts.front();
  const auto shows_in = [&](int64_t index) {
    const MemoryAccount& later = accounts[index];
    const int64_t bytes = growth.bytes * index / (std::ssize(accounts) - 1);
    const int64_t garbage = rise(first.garbage_bytes, later.garbage_bytes);
    const MallocGrowth in_malloc = growth_of_malloc(first, later);
    return later.in_use_of_malloc && 2 * garbage > bytes && garbage < 2 * bytes &&
           4 * std::max(in_malloc.used, in_malloc.free) < bytes;
  };
  return growth.has_figures && first.objects_use_malloc &&
         (shows_in(std::ssize(accounts) - 1) || shows_in(std::ssize(accounts) - 2));
}

void add_native_suspect(std::vector<LeakSuspect>& suspects, std::span<const MemoryAccount> accounts,
                        const NativeGrowth& growth) {
  const auto& [bytes, part, has_figures, in_malloc] = growth;
  const auto [used, free] = in_malloc;
  LeakSuspect suspect{.kind = LeakSuspect::Kind::kNative, .type = part};
  if (has_figures) {
    const uint64_t free_now = accounts.back().resident.free_in_malloc.value_or(0);
    if (4 * (used + free) < bytes) {
      // Memory that was allocated earlier is only now being written to.
      const auto filler = std::ranges::find_if(suspects, [](const LeakSuspect& each) {
        return each.growth.bytes == 0 && each.growth_entries > 0;
      });
      if (filler != suspects.end()) {
        filler->growth.bytes = bytes;
        return;
      }
    } else if (used >= free || used >= 2 * kLeastBytes) {
      suspect.cause = used >= free || free_now < kMuchFreeBytes
                          ? LeakSuspect::Cause::kNeverFreed
                          : LeakSuspect::Cause::kFragmentation;
    } else if (free_now >= kMuchFreeBytes) {
      suspect.cause = LeakSuspect::Cause::kFragmentation;
    } else {
      return;  // any malloc keeps that much at hand
    }
  }
  charge(suspect, bytes);
  for (const MemoryAccount& each : accounts) suspect.sizes.push_back(each.unreclaimable_bytes);
  suspects.push_back(std::move(suspect));
}

// A leak that fills malloc's free space does not show in the resident size until that is used up.
int64_t growth_inside_malloc(std::span<const MemoryAccount> accounts) {
  constexpr size_t kLeastAccounts = 5;  // fewer rise in a row too often by chance
  Series own;
  uint64_t most_garbage = 0;
  for (const MemoryAccount& each : accounts) {
    if (!each.in_use_of_malloc) return 0;
    own.push_back(besides_objects(each));
    most_garbage = std::max(most_garbage, each.garbage_bytes);
  }
  const int64_t filled = rise(accounts.back().resident.free_in_malloc.value_or(0),
                              accounts.front().resident.free_in_malloc.value_or(0));
  const int64_t objects = rise(accounts.front().live_bytes, accounts.back().live_bytes);
  const bool is_leak = own.size() >= kLeastAccounts &&
                       keeps_pace(own, std::vector<double>(own.size() - 1, 1)) &&
                       gain(own) >= std::max({2 * kLeastBytes, rise(0, most_garbage), objects}) &&
                       2 * filled >= gain(own);
  return is_leak ? gain(own) : 0;
}

// Each has a part of the new stacks by its number of entries. Gives what they were charged.
int64_t charge_stacks(std::vector<LeakSuspect>& suspects, int64_t bytes) {
  const auto entries_of = [](const LeakSuspect& each) -> int64_t {
    return each.kind == LeakSuspect::Kind::kFibers
               ? std::max<int64_t>(rise(0, each.growth_entries), 1)
               : 0;
  };
  int64_t entries = 0;
  for (const LeakSuspect& suspect : suspects) entries += entries_of(suspect);
  if (entries == 0) return 0;
  for (LeakSuspect& suspect : suspects) charge(suspect, bytes * entries_of(suspect) / entries);
  return bytes;
}

}  // namespace

std::optional<uint64_t> steady_growth(std::span<const SizeReading> readings) {
  const size_t windows = std::min(kWindows, readings.size());
  if (windows < kLeastSnapshots) return std::nullopt;
  Series lowest;
  std::vector<double> intervals;
  Duration start = readings.front().at;
  for (size_t i = 0; i < windows; ++i) {
    const size_t from = readings.size() * i / windows;
    const auto window = readings.subspan(from, readings.size() * (i + 1) / windows - from);
    lowest.push_back(rise(0, std::ranges::min(window, {}, &SizeReading::bytes).bytes));
    if (i > 0) intervals.push_back(std::max(in_milliseconds(window.front().at - start), 1.0));
    start = window.front().at;
  }
  for (size_t i = 1; i + 1 < lowest.size(); ++i) {
    if (lowest[i - 1] - lowest[i] < gain(lowest) / kSlightFall) {
      lowest[i] = std::max(lowest[i], lowest[i - 1]);
    }
  }
  if (gain(lowest) <= 0 || !keeps_pace(lowest, intervals)) return std::nullopt;

  // The last window has grown too, which its lowest reading does not show.
  const double span = in_milliseconds(readings.back().at - readings.front().at) /
                      std::max(in_milliseconds(start - readings.front().at), 1.0);
  const auto bytes = static_cast<int64_t>(static_cast<double>(gain(lowest)) * span);
  if (bytes < least_that_matters(readings.front().bytes)) return std::nullopt;
  if (readings.back().at - readings.front().at < kShortRun && bytes < 2 * kLeastBytes)
    return std::nullopt;
  return bytes;
}

bool add_native_growth(std::vector<LeakSuspect>& suspects, std::span<const SizeReading> readings,
                       std::span<const MemoryAccount> accounts,
                       const std::function<bool(const LeakSuspect&)>& wraps_native_memory) {
  const MemoryAccount& first = accounts.front();
  const MemoryAccount& last = accounts.back();
  const int64_t stacks = charge_stacks(suspects, rise(first.resident.stacks, last.resident.stacks));
  // Ruby sizes a thread with the whole of its stack, of which little is ever resident.
  const int64_t resident = rise(first.resident.total(), last.resident.total());
  for (LeakSuspect& suspect : suspects) {
    if (suspect.kind != LeakSuspect::Kind::kFibers || resident < std::max<int64_t>(stacks, 1))
      continue;
    suspect.growth.bytes = std::min<uint64_t>(suspect.growth.bytes, resident);
  }
  const std::optional<uint64_t> steady = steady_growth(readings);
  if (const int64_t inside = growth_inside_malloc(accounts);
      inside > 2 * rise(0, steady.value_or(0))) {
    add_native_suspect(suspects, accounts, locate_growth(accounts, inside));
    return false;
  }
  if (!steady) return false;

  // The first snapshot may have met a peak, of objects or of the whole.
  const int64_t objects =
      rise(std::ranges::min(accounts, {}, &MemoryAccount::live_bytes).live_bytes, last.live_bytes);
  const auto first_window = readings.first(std::max<size_t>(readings.size() / kWindows, 1));
  const uint64_t lowest = std::ranges::min(first_window, {}, &SizeReading::bytes).bytes;
  const int64_t whole =
      std::min(rise(0, *steady), rise(lowest, last.unreclaimable_bytes + first.injected_bytes));
  const int64_t least = std::max(least_that_matters(first.unreclaimable_bytes), objects / 2);
  const int64_t in_pages = garbage_in_new_pages(accounts);
  const int64_t rest = whole - objects - stacks - std::max(growth_of_garbage(accounts), in_pages);
  // The true figure can be well over `in_pages`, so a leak must stand out from that too.
  if (rest < std::max(least, in_pages)) return whole - objects - stacks >= least;

  if (const auto owner = std::ranges::find_if(suspects, wraps_native_memory);
      owner != suspects.end()) {
    charge(*owner, rest);
  } else if (rest > kMostOverheadOfObjects * objects) {
    const NativeGrowth growth = locate_growth(accounts, rest);
    if (is_only_garbage(accounts, growth)) return true;
    add_native_suspect(suspects, accounts, growth);
  }
  return false;
}

}  // namespace biopsy
