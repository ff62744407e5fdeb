#include "commands/heap/sources/heap_source.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.h"
#include "base/numbers.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/live_dump.h"
#include "heap/dump_format/dump_reader.h"
#include "heap/graph/hash.h"

namespace biopsy {
namespace {

// The debugger's folder may change between commands.
std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> folder{};
  if (path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) return path;
  return fmt::format("{}/{}", folder.data(), path);
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

bool has_whole_strings(const LoadedHeap& loaded) {
  return loaded.heap->graph().columns().text_bytes == kWholeStrings;
}

ProcessStop stop_of(const CoreFiles& files) {
  const FileVersion version = FileVersion::of(files.core).value_or(FileVersion());
  return {0, hash_bytes(fmt::format("{} {} {} {} {}", version.device, version.inode,
                                    version.changed_ns, files.executable, files.sysroot))};
}

class Loader {
 public:
  Loader(Invocation& invocation, const HeapColumns& columns, Strings strings)
      : invocation_(invocation),
        workspace_(invocation.workspace()),
        keeps_(invocation.front_end().is_debugger() || workspace_.explored() != nullptr),
        // A heap that is kept has to serve whichever command comes next.
        columns_(keeps_ ? HeapColumns::all() : columns),
        strings_(strings) {}

  LoadedHeap file(const std::string& name) {
    if (name == "-") return standard_input();
    if (parse_unsigned(name) && !exists(name)) {
      throw Error(
          fmt::format("cannot read {}: no such file or directory.", name),
          invocation_.arguments().operands().size() == 1
              ? fmt::format("If that is a process, give -p {}.", name)
              : fmt::format("If that is a process, `heap dump FILE -p {}` saves its heap.", name));
    }
    LoadedHeap loaded{.name = name, .path = absolute(name), .version = FileVersion::of(name)};
    if (const LoadedHeap* kept = loaded.version ? workspace_.file(*loaded.version) : nullptr) {
      loaded.heap = kept->heap;
    } else {
      if (loaded.version) workspace_.make_room_for(loaded.path);
      if (!loaded.version && (keeps_ || strings_ == Strings::kSearchable)) keep_whole_strings();
      loaded.heap = read(name);
    }
    if (keeps_) workspace_.keep_file(loaded);
    return loaded;
  }

  LoadedHeap last_file() {
    const LoadedHeap* last = workspace_.last_file();
    if (last == nullptr) {
      throw UsageError("--last: no heap dump is loaded.",
                       "Name a dump file. Only a debugger keeps one between commands.");
    }
    const std::optional<FileVersion> now = FileVersion::of(last->path);
    return now && now != last->version ? file(std::string(last->path)) : *last;
  }

  LoadedHeap process_or_core() {
    const Arguments& arguments = invocation_.arguments();
    const std::optional<ProcessStop> stop = stop_to_read();
    if (!stop && !arguments.has(options::kPid) && !arguments.has(options::kCore)) {
      throw UsageError("there is no heap to read.",
                       workspace_.last_file() != nullptr
                           ? "Add --last for the dump that was read last, or name another."
                           : "Name a dump file, - for standard input, or a process with -p PID.");
    }
    if (strings_ == Strings::kSearchable) keep_whole_strings();

    // A collected heap is not the process's, and a dump in place lets the process run.
    DumpOptions asked = dump_options(arguments);
    if (!stop || !keeps_ || asked.collect_first || asked.in_place) return take(asked);

    if (const LoadedHeap* kept = workspace_.process(*stop)) {
      if (asked.symbols_file.empty()) asked.symbols_file = kept->symbols_file;
      if (asked.symbols_file == kept->symbols_file &&
          (strings_ != Strings::kSearchable || has_whole_strings(*kept))) {
        invocation_.add_pause({});
        return *kept;
      }
    }
    LoadedHeap loaded = take(asked);
    workspace_.keep_process(*stop, loaded);
    return loaded;
  }

 private:
  void keep_whole_strings() { columns_.text_bytes = kWholeStrings; }

  std::shared_ptr<Heap> read(const std::string& name) const {
    return std::make_shared<Heap>(dump_format::read_dump(name, columns_, invocation_.monitor()));
  }

  LoadedHeap standard_input() {
    if (workspace_.explored() != nullptr) {
      throw UsageError("standard input holds the commands, so it cannot hold a dump.");
    }
    if (invocation_.front_end().is_debugger()) {
      throw UsageError("standard input is the debugger's, so it cannot hold a dump.",
                       "Name a dump file.");
    }
    if (strings_ == Strings::kSearchable) keep_whole_strings();
    return {.heap = read("-"), .name = "standard input"};
  }

  // Nothing unless what is to be read stands still: the debugger's process, or a core.
  std::optional<ProcessStop> stop_to_read() const {
    const Arguments& arguments = invocation_.arguments();
    FrontEnd& front_end = invocation_.front_end();
    if (const auto core = arguments.text(options::kCore)) {
      return stop_of({*core, arguments.text(options::kExecutable).value_or(""),
                      arguments.text(options::kSysroot).value_or("")});
    }
    const std::optional<uint64_t> pid = arguments.number(options::kPid);
    if (const auto core = pid ? std::nullopt : front_end.core_at_hand()) return stop_of(*core);
    const std::optional<ProcessStop> stop = front_end.process_stop();
    return stop && pid && *pid != static_cast<uint64_t>(stop->pid) ? std::nullopt : stop;
  }

  LoadedHeap take(const DumpOptions& options) {
    const auto target = invocation_.open_target();
    const auto [heap, pause] = take_heap(invocation_.runtimes().detect(*target), *target, options,
                                         columns_, invocation_.monitor());
    invocation_.add_told_pause(pause);
    invocation_.tell(pause > Duration() ? fmt::format("Read the heap of {}, which paused for {}.",
                                                      target->name(), format_duration(pause))
                                        : fmt::format("Read the heap of {}.", target->name()));
    return {.heap = heap, .name = target->name(), .symbols_file = options.symbols_file};
  }

  Invocation& invocation_;
  Workspace& workspace_;
  bool keeps_;
  HeapColumns columns_;
  Strings strings_;
};

}  // namespace

std::vector<Option> heap_source_options(std::vector<Option> own) {
  own.push_back(options::kLast);
  return live_dump_options(std::move(own));
}

LoadedHeap load_source(Invocation& invocation, const std::optional<std::string>& source,
                       const HeapColumns& columns, Strings strings) {
  const bool wants_core = invocation.arguments().has(options::kCore);
  const bool wants_process = invocation.arguments().has(options::kPid) || wants_core;
  const bool wants_last = invocation.arguments().has(options::kLast);
  if (invocation.arguments().has(options::kExecutable) && !wants_core) {
    throw UsageError("--exe goes with --core.");
  }
  if (source ? wants_process || wants_last : wants_process && wants_last) {
    throw UsageError("there is more than one heap to read.",
                     "Give only one of a file, -p PID, --core and --last.");
  }
  Loader loader(invocation, columns, strings);
  const LoadedHeap* explored = invocation.workspace().explored();
  if (source || wants_last || (explored != nullptr && !wants_process)) {
    forbid_live_dump_options(invocation.arguments());
  }
  if (source) return loader.file(*source);
  if (explored != nullptr && !wants_process && !wants_last) return *explored;
  return wants_last ? loader.last_file() : loader.process_or_core();
}

std::shared_ptr<Heap> load_heap(Invocation& invocation, const std::optional<std::string>& source,
                                const HeapColumns& columns) {
  return load_source(invocation, source, columns, Strings::kPrefixes).heap;
}

void require_allocation_records(const Heap& heap) {
  if (heap.origin().collector.records_sites) return;
  throw Error(fmt::format("{}'s collector does not record where or when it allocated an object.",
                          heap.origin().runtime),
              "`heap track -p PID -d 30s` records allocation stacks from now on.");
}

std::optional<std::string> source_operand(const Invocation& invocation, size_t later_operands) {
  const std::vector<std::string>& operands = invocation.arguments().operands();
  if (operands.size() <= later_operands) return std::nullopt;
  return operands.front();
}

LoadedObject load_object(Invocation& invocation, const HeapColumns& columns) {
  const std::string& word = invocation.arguments().operands().back();
  const std::optional<Address> address = parse_address(word);
  if (!address) {
    const bool is_source = !source_operand(invocation, 1) && (word == "-" || exists(word));
    throw UsageError(is_source ? fmt::format("an address such as 0x7f3a10 must follow {}.", word)
                               : fmt::format("\"{}\" is not an address such as 0x7f3a10.", word),
                     "`heap find` and `heap summary` list addresses.");
  }
  const LoadedHeap loaded =
      load_source(invocation, source_operand(invocation, 1), columns, Strings::kPrefixes);
  const NodeId node = loaded.heap->find(*address);
  if (node == kNoNode) {
    throw Error(fmt::format("no object starts at {} in {}.", to_string(*address), loaded.name),
                "Objects move and die, so take the address from `heap find` on the same heap.");
  }
  return {loaded.heap, node};
}

}  // namespace biopsy
