#include "malloc/read_malloc.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "malloc/census.h"
#include "malloc/libraries.h"
#include "target/copy.h"
#include "target/live_process.h"
#include "target/missing_libraries.h"

namespace biopsy::native {
namespace {

constexpr int kMostTries = 3;

std::vector<Variables> variables_of(const Memory& memory, const Module& library) {
  constexpr uint64_t kMostWords = 4 << 20;
  std::vector<Variables> all;
  for (const Module::Segment& segment : library.segments()) {
    if (!segment.writable) continue;
    Variables& each = all.emplace_back(Variables{segment.start - segment.start.value() % 8});
    each.words.resize(std::min(segment.size / 8 + 1, kMostWords));
    memory.read_some(each.start, std::as_writable_bytes(std::span(each.words)));
  }
  return all;
}

uint64_t writable_bytes(const Modules& modules) {
  uint64_t mapped = 0;
  for (const Mapping& each : modules.mappings()) mapped += each.writable ? each.size() : 0;
  return mapped;
}

Error unknown_allocator(const Target& target, const Module& library, const std::string& next_step) {
  blame_missing_libraries(target);
  return Error(fmt::format("the malloc of {} is in {}, and is not glibc's, musl's or jemalloc 5.",
                           target.name(), base_name(library.path())),
               next_step);
}

// A core has zeros for the pages that were not in memory.
uint64_t written_bytes(const Memory& core, Address start, uint64_t bytes) {
  if (bytes <= kPageBytes) return bytes;
  uint64_t written = 0;
  std::vector<std::byte> page(kPageBytes);
  for (Address at = start, end = start + bytes; at < end;) {
    const Address first = at - at.value() % kPageBytes;
    const Address next = std::min(end, first + kPageBytes);
    const auto read = std::span(page).first(core.read_some(first, page));
    if (read.empty()) break;
    if (std::ranges::any_of(read, [](std::byte each) { return each != std::byte(); })) {
      written += next - at;
    }
    at = next;
  }
  return written;
}

class Reading {
 public:
  Reading(Target& target, const MallocOptions& options, Monitor& monitor)
      : target_(target),
        options_(options),
        monitor_(monitor),
        modules_(target, options.symbols_file),
        library_(Libraries(target, modules_).allocator()) {}

  MallocUse of_core() {
    MallocUse use = take_census(target_, true).finish([&](Address start, uint64_t bytes) {
      monitor_.check();
      return written_bytes(target_, start, bytes);
    });
    use.notes.emplace_back("In a core, a page counts as resident unless it holds only zeros.");
    return use;
  }

  // By reads first, so that an allocator that is unknown costs no pause.
  MallocUse of_process(const LiveProcess& process) {
    const std::unique_ptr<ProcessPages> pages = process.open_pages();
    const auto resident = std::bind_front(&ProcessPages::resident_bytes, pages.get());
    std::optional<MallocUse> use;
    std::optional<Error> failure;
    for (int tries = 0; !use && tries < kMostTries; ++tries) try {
        use = take_census(*pages, false).finish(resident);
      } catch (const Inconsistent& error) {
        failure = error;
      }
    Duration pause{};
    std::string left_out;
    for (int copies = 0; options_.makes_copy && copies < kMostTries; ++copies) try {
        const std::unique_ptr<Copy> copy = target_.make_copy(monitor_);
        pause += copy->pause();
        use = take_census(*copy, true).finish(resident);
        use->trim_bytes = try_trim(*copy, use->allocator);
        left_out.clear();
        break;
      } catch (const Unsafe& refusal) {
        left_out = refusal.what();
        break;
      } catch (const Error& error) {  // a thread may have been inside malloc
        monitor_.check();
        left_out = error.what();
      }
    if (!use) throw Error(*failure);
    if (!left_out.empty()) use->notes.push_back("No trim was tried in a copy: " + left_out);
    use->pause = pause;
    const auto usage = process.processes().usage(process.pid());
    use->resident_bytes = usage ? usage->resident_bytes : 0;
    return *use;
  }

 private:
  Census take_census(const Memory& memory, bool is_still) const {
    const std::vector<Variables> variables = variables_of(memory, library_);
    // It may have grown since its mappings were listed.
    const AllocatorSource source{memory, variables, 2 * writable_bytes(modules_), is_still,
                                 monitor_};
    try {
      for (const auto read : {read_glibc, read_musl, read_jemalloc}) {
        if (std::optional<Census> census = read(source)) return *std::move(census);
      }
    } catch (const Inconsistent& error) {
      throw Inconsistent(
          fmt::format("the malloc of {} cannot be read: {}.", target_.name(), error.what()),
          target_.is_live() ? "It may be changing too fast. Try again."
                            : "A thread was inside malloc, or the heap is damaged.");
    }
    throw unknown_allocator(target_, library_, "`heap track --native` works with any malloc.");
  }

  // A thread that waits in the kernel is seldom inside malloc.
  std::optional<uint64_t> try_trim(Copy& copy, const std::string& allocator) const {
    if (allocator == "musl") return std::nullopt;
    const TrimCall trim = find_trim(target_, allocator, options_.symbols_file);
    const std::vector<Thread>& threads = copy.threads();
    const auto waiting = std::ranges::find_if(
        threads, [](const Thread& thread) { return thread.registers.is_in_system_call(); });
    const Address text = trim.text.empty() ? Address() : copy.place(trim.text);
    const uint64_t before = copy.anonymous_bytes();
    copy.call((waiting != threads.end() ? *waiting : threads.front()).id, trim.function,
              trim.arguments(text));
    return before - std::min(before, copy.anonymous_bytes());
  }

  Target& target_;
  const MallocOptions& options_;
  Monitor& monitor_;
  Modules modules_;
  const Module& library_;
};

}  // namespace

MallocUse read_malloc(Target& target, const MallocOptions& options, Monitor& monitor) {
  Reading reading(target, options, monitor);
  const auto* process = dynamic_cast<const LiveProcess*>(&target);
  return process != nullptr ? reading.of_process(*process) : reading.of_core();
}

BlockSizes find_blocks(const Target& target, const Memory& memory, const Modules& modules,
                       Monitor& monitor) {
  const Module& library = Libraries(target, modules).allocator();
  const std::vector<Variables> variables = variables_of(memory, library);
  const AllocatorSource source{memory, variables, writable_bytes(modules), true, monitor};
  for (const auto find : {blocks_of_glibc, blocks_of_musl, blocks_of_jemalloc}) {
    BlockSizes sizes = find(source);
    if (!sizes) continue;
    return [sizes = std::move(sizes), &modules](Address start) -> uint64_t {
      const Mapping* mapping = find_mapping(modules.mappings(), start);
      return mapping != nullptr && mapping->writable ? sizes(start) : 0;
    };
  }
  throw unknown_allocator(target, library,
                          "Read the heap of a process that runs, while its GVL is free.");
}

TrimCall find_trim(const Target& target, const std::string& allocator,
                   const std::string& symbols_file) {
  if (allocator == "musl") {
    throw Error("musl's malloc has no trim: it gives a group of slots back once all are free.",
                "Only a restart gives back the rest.");
  }
  const Modules modules(target, symbols_file);
  const bool is_jemalloc = allocator == "jemalloc";
  const std::string name = is_jemalloc ? "mallctl" : "malloc_trim";
  const auto function = Libraries(target, modules).find_in_allocator(name);
  if (!function) {
    throw Unsafe(fmt::format("{} has no symbol {}.", target.name(), name),
                 "If it is stripped, give the unstripped build with --symbols FILE.");
  }
  return {*function, is_jemalloc ? "arena.4096.purge" : ""};  // that number means all arenas
}

}  // namespace biopsy::native
