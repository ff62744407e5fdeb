// A libFuzzer harness for the reader of cores, and for all that reads a process through it.
//
// A core is too large to be an input, so an input is a list of edits to one of the real cores in
// the folder $BIOPSY_FUZZ_CORES. They go where the intact core was read.
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "attach/targets/core_target.h"
#include "fibers/snapshot.h"
#include "heap/heap.h"
#include "registry/registry.h"
#include "runtime/abilities.h"
#include "runtime/heap_reader.h"

using namespace biopsy;

namespace {

struct Stretch {
  off_t offset;
  size_t size;
};

std::vector<Stretch>* noted_reads = nullptr;

enum Job : uint8_t { kLocals = 1, kNative = 2, kRequests = 4, kHeap = 0xf8 };

void read_core(const std::string& path, uint8_t jobs) {
  Monitor monitor;
  CoreTarget core({path}, monitor);
  const Runtime& runtime = known_runtimes().detect(core);
  const bool reads_heap = (jobs & kHeap) == kHeap;  // seldom, as it is slow
  FiberOptions options{
      .native_frames = (jobs & kNative) != 0,
      .reachability = reads_heap,
      .requests = (jobs & kRequests) != 0 ? RequestDetail::kNames : RequestDetail::kNone};
  if ((jobs & kLocals) != 0) options.wants_locals = [](const Fiber&) { return true; };
  const FiberSnapshot snapshot =
      runtime.require<FiberReader>(core).read_fibers(core, options, monitor);
  if (snapshot.crash.has_value() != (core.death() != nullptr)) std::abort();
  for (const Fiber& fiber : snapshot.fibers) {
    const Stack& stack = snapshot.stacks.at(fiber.stack);
    if (!stack.values.empty() && stack.values.size() != stack.frames.size()) std::abort();
  }
  if (reads_heap)
    take_heap(runtime, core, {}, HeapColumns::all(), monitor).heap->dominators(monitor);
}

struct Edit {
  uint32_t word;
  uint16_t other_word;
  uint8_t part;
  uint8_t way;
  uint64_t value;
};

class Core {
 public:
  explicit Core(const std::string& original) : file_(memfd_create("core", 0)) {
    const Descriptor source = open_regular(original);
    if (ftruncate(file_.number(), lseek(source.number(), 0, SEEK_END)) != 0) std::abort();
    const std::vector<std::byte> zeros(1 << 16);
    std::vector<std::byte> block(zeros.size());
    for (off_t at = 0; const size_t count = read_at(source, at, block); at += count) {
      if (std::memcmp(block.data(), zeros.data(), count) != 0) put(at, block.data(), count);
    }
    std::vector<Stretch> reads;
    noted_reads = &reads;
    read_core(path(), kLocals | kNative | kRequests);
    noted_reads = nullptr;

    // The kernel writes the notes first, straight after the headers.
    const auto notes = get<Elf64_Phdr>(sizeof(Elf64_Ehdr));
    add_words({0, notes.p_offset + notes.p_filesz}, headers_);
    for (const Stretch& read : reads) {
      if (read.size <= 4096) add_words(read, memory_);
    }
    const CoreFile parsed(path());
    for (const Thread& thread : parsed.threads) {
      for (const CoreFile::Segment& each : parsed.segments) {
        if (!each.range.contains(thread.registers.stack_pointer())) continue;
        const uint64_t top = each.offset + (thread.registers.stack_pointer() - each.range.start);
        add_words({static_cast<off_t>(top), 8192}, stacks_);
      }
    }
  }

  void read_with(std::span<const Edit> edits, uint8_t jobs) const {
    std::vector<std::pair<off_t, uint64_t>> originals;
    for (const Edit& edit : edits) {
      const std::vector<off_t>& words = edit.part % 16 == 0   ? headers_
                                        : edit.part % 16 == 1 ? stacks_
                                                              : memory_;
      const size_t index = edit.word % words.size();
      const auto word = originals.emplace_back(words[index], get<uint64_t>(words[index])).second;
      // Another of the core's words makes cycles and confusions of type, which noise would not.
      const uint64_t ways[] = {edit.value,
                               0,
                               word + static_cast<int8_t>(edit.value) * 8,
                               word ^ uint64_t{1} << edit.value % 64,
                               word | UINT32_MAX,
                               word - edit.other_word,
                               get<uint64_t>(words[(index + edit.other_word % 64) % words.size()]),
                               get<uint64_t>(words[edit.value % words.size()])};
      put(words[index], &ways[edit.way % std::size(ways)], sizeof word);
    }
    try {
      read_core(path(), jobs);
    } catch (const Error&) {
      // A refusal is a proper answer.
    }
    for (auto each = originals.rbegin(); each != originals.rend(); ++each) {
      put(each->first, &each->second, sizeof each->second);
    }
  }

 private:
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.number()); }

  template <typename T>
  T get(off_t offset) const {
    T value{};
    read_at(file_, offset, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  void put(off_t offset, const void* bytes, size_t count) const {
    if (pwrite(file_.number(), bytes, count, offset) < 0) std::abort();
  }

  // A word that is read often is listed often. Zeros are mostly unused.
  void add_words(const Stretch& stretch, std::vector<off_t>& into) const {
    std::vector<uint64_t> words((stretch.size + 7) / 8);
    read_at(file_, stretch.offset, std::as_writable_bytes(std::span(words)));
    for (size_t at = 0; at < words.size(); ++at) {
      if (words[at] != 0) into.push_back(stretch.offset + static_cast<off_t>(at * 8));
    }
  }

  Descriptor file_;
  std::vector<off_t> headers_, stacks_, memory_;
};

std::vector<Core> load_cores() {
  const std::filesystem::directory_iterator folder(std::getenv("BIOPSY_FUZZ_CORES"));
  const std::set<std::filesystem::path> paths(begin(folder), end(folder));
  return {paths.begin(), paths.end()};
}

}  // namespace

extern "C" ssize_t __real_pread(int file, void* into, size_t size, off_t offset);

extern "C" ssize_t __wrap_pread(int file, void* into, size_t size, off_t offset) {
  // Only the core has seals.
  if (noted_reads != nullptr && fcntl(file, F_GET_SEALS) >= 0)
    noted_reads->push_back({offset, size});
  return __real_pread(file, into, size, offset);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::vector<Core> cores = load_cores();
  if (size < 2) return 0;
  std::vector<Edit> edits((size - 2) / sizeof(Edit));
  std::copy_n(data + 2, edits.size() * sizeof(Edit), reinterpret_cast<char*>(edits.data()));
  cores[static_cast<uint8_t>(data[0]) % cores.size()].read_with(edits, data[1]);
  return 0;
}
