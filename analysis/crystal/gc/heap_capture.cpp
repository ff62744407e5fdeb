#include "crystal/gc/heap_capture.h"

#include <algorithm>

#include "crystal/fibers/fiber_list.h"
#include "crystal/fibers/prefault.h"
#include "crystal/gc/headers.h"

namespace biopsy::crystal::gc {
namespace {

using namespace std::chrono_literals;

// Rounded up from bench/fibers.py.
constexpr Duration kCostOfAStop = 2ms;
constexpr Duration kCostOfAFiber = 2200ns;
constexpr Duration kCostOfAStretch = 1us;
constexpr Duration kCostOfAHeader = 100ns;
constexpr uint64_t kBytesInANanosecond = 4;

// Room for what the process adds before the stop, and for the stacks of threads.
constexpr uint64_t kSpareBytes = 4 << 20;
constexpr uint64_t kLargestStack = 1 << 30;

uint64_t total_of(const std::vector<Capture::Stretch>& stretches) {
  uint64_t bytes = 0;
  for (const Capture::Stretch& stretch : stretches) bytes += stretch.bytes;
  return bytes;
}

}  // namespace

HeapCapture::HeapCapture(Target& target, const Modules& modules, const Layout& layout)
    : target_(target),
      modules_(modules),
      layout_(layout),
      tables_(require_tables(target, modules)) {
  const Capture rehearsal(target, {});
  const Stretches heap = blocks_in_use(rehearsal);
  bookkeeping_ = rehearsal.fetched();
  for (const Area& arena : find_malloc_arenas(target, modules.mappings(), tables_)) {
    bookkeeping_.push_back({arena.extent.start, arena.extent.bytes()});
  }
  expected_bytes_ = total_of(heap) + total_of(bookkeeping_);
  for (const Module* module : all_modules(modules)) {
    for (const Extent globals : globals_of(*module)) expected_bytes_ += globals.bytes();
  }

  // A stack and its guard page are two mappings.
  sample_.fibers.reserve(modules.mappings().size() * 9 / 16);
  walk_fiber_list(CachedMemory(target), layout, sample_);
  for (const SampledFiber& fiber : sample_.fibers) {
    if (!fiber.resumable || !fiber.stack_holds(fiber.stack_top)) continue;
    expected_bytes_ += std::min(fiber.stack_bottom - fiber.stack_top, kLargestStack);
  }
  expected_pause_ = kCostOfAStop + sample_.fibers.size() * kCostOfAFiber +
                    (heap.size() + bookkeeping_.size()) * kCostOfAStretch +
                    blocks_ * kCostOfAHeader + expected_bytes_ / kBytesInANanosecond * 1ns;
}

HeapCapture::Stretches HeapCapture::blocks_in_use(const Memory& memory) {
  Stretches stretches;
  left_out_.clear();
  blocks_ = 0;
  for_each_header(memory, tables_, [&](Address start, Address /*at*/, const MarkedHeader& marked) {
    const BlockHeader& header = marked.header;
    ++blocks_;
    if (!header.describes(start) || header.object_bytes > kLargestObject) return;
    uint64_t bytes = header.block_bytes();
    if (header.descriptor == 0 && bytes > kPageBytes) {
      left_out_.push_back({start + kPageBytes, start + bytes});
      bytes = kPageBytes;
    }
    append_stretch(stretches, start, bytes);
  });
  return stretches;
}

size_t HeapCapture::room_bytes() const {
  return expected_bytes_ + expected_bytes_ / 16 + kSpareBytes;
}

void HeapCapture::check() const {
  target_.check_stop(expected_pause_);
  target_.check_room(room_bytes());
}

void HeapCapture::take(Duration& pause, Monitor& monitor) {
  check();
  const size_t bytes = room_bytes();
  room_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
  prefault(room_.get(), bytes);
  capture_.emplace(target_, std::span(room_.get(), bytes));
  sample_.fibers.clear();
  sample_.broken_link = {};
  std::exception_ptr failure;
  const Duration stop = target_.while_stopped([&](const std::vector<Thread>& threads) {
    sample_.threads = threads;
    try {
      read_stopped();
    } catch (const Inconsistent&) {
      failure = std::current_exception();
    }
  });
  pause += stop;
  target_.safeguards().warn_if_over(stop, monitor);
  if (failure) std::rethrow_exception(failure);
  capture_->seal();
  sample_.fibers = std::vector<SampledFiber>();
}

void HeapCapture::read_stopped() {
  capture_->add(bookkeeping_);
  // The lowest index changes when the heap grows downwards.
  while (const Address lower =
             capture_->read<PageIndex::Links>(tables_.lowest_index + offsetof(PageIndex, links))
                 .lower) {
    const auto key_of = [&](Address at) { return capture_->read<PageIndex>(at).links.key; };
    if (key_of(lower) >= key_of(tables_.lowest_index)) throw damaged_tables(lower);
    tables_.lowest_index = lower;
  }
  capture_->add(blocks_in_use(*capture_));

  walk_fiber_list(*capture_, layout_, sample_);
  find_running_fibers(sample_);
  Stretches roots;
  roots.reserve(sample_.fibers.size() + sample_.threads.size() + modules_.mappings().size() / 64);
  for (const Area& area : find_roots(modules_, tables_, sample_.threads, sample_)) {
    roots.push_back({area.extent.start, std::min(area.extent.bytes(), kLargestStack)});
  }
  capture_->add(std::move(roots));
}

uint64_t HeapCapture::lasting_bytes_at(Address address) const {
  const auto after = std::ranges::upper_bound(left_out_, address, {}, &Extent::start);
  if (after != left_out_.begin() && std::prev(after)->contains(address)) {
    return std::prev(after)->end - address;
  }
  const Mapping* mapping = find_mapping(modules_.mappings(), address);
  if (mapping == nullptr || mapping->writable || mapping->path.empty()) return 0;
  return mapping->end - address;
}

size_t HeapCapture::read_some(Address address, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const Address at = address + done;
    const std::span<std::byte> rest = into.subspan(done);
    size_t count = capture_->read_some(at, rest);
    if (count == 0) {
      const uint64_t lasting = std::min<uint64_t>(lasting_bytes_at(at), rest.size());
      if (lasting > 0) count = target_.read_some(at, rest.first(lasting));
    }
    if (count == 0) break;
    done += count;
  }
  return done;
}

}  // namespace biopsy::crystal::gc
