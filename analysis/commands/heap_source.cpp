#include "commands/heap_source.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.h"
#include "base/numbers.h"
#include "commands/live_dump.h"
#include "commands/shared_options.h"
#include "ruby/dump/dump_reader.h"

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

  LoadedHeap process() {
    const std::optional<uint64_t> pid = invocation_.arguments().number(options::kPid);
    const std::optional<ProcessStop> stop = invocation_.front_end().process_stop();
    if (!pid && !stop) {
      throw UsageError("there is no heap to read.",
                       workspace_.last_file() != nullptr
                           ? "Add --last for the dump that was read last, or name another."
                           : "Name a dump file, - for standard input, or a process with -p PID.");
    }
    if (strings_ == Strings::kSearchable) keep_whole_strings();
    if (!stop || (pid && *pid != static_cast<uint64_t>(stop->pid))) return dump_process();

    // A collected heap is not the process's, and a dump in place lets the process run.
    const DumpOptions asked = dump_options(invocation_.arguments());
    if (asked.collect_first || asked.in_place) return dump_process();

    const LoadedHeap* kept = workspace_.process(*stop);
    if (kept != nullptr && (strings_ != Strings::kSearchable || has_whole_strings(*kept))) {
      invocation_.add_pause({});
      return *kept;
    }
    LoadedHeap loaded = dump_process();
    workspace_.keep_process(*stop, loaded);
    return loaded;
  }

 private:
  void keep_whole_strings() { columns_.text_bytes = kWholeStrings; }

  std::shared_ptr<Heap> read(const std::string& name) const {
    return std::make_shared<Heap>(ruby::read_dump(name, columns_, invocation_.monitor()));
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

  LoadedHeap dump_process() {
    const auto target = invocation_.open_target();
    ruby::DumpReader reader("the heap of " + target->name(), columns_, invocation_.monitor());
    const Duration pause =
        dump_target(*target, dump_options(invocation_.arguments()), reader, invocation_.monitor())
            .pause;
    invocation_.add_pause(pause);
    invocation_.tell(pause > Duration() ? fmt::format("Read the heap of {}, which paused for {}.",
                                                      target->name(), format_duration(pause))
                                        : fmt::format("Read the heap of {}.", target->name()));
    return {.heap = std::make_shared<Heap>(reader.finish()), .name = target->name()};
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
  const bool wants_process = invocation.arguments().has(options::kPid);
  const bool wants_last = invocation.arguments().has(options::kLast);
  if (source ? wants_process || wants_last : wants_process && wants_last) {
    throw UsageError("there is more than one heap to read.",
                     "Give only one of a file, -p PID and --last.");
  }
  Loader loader(invocation, columns, strings);
  const LoadedHeap* explored = invocation.workspace().explored();
  if (source || wants_last || (explored != nullptr && !wants_process)) {
    forbid_live_dump_options(invocation.arguments());
  }
  if (source) return loader.file(*source);
  if (explored != nullptr && !wants_process && !wants_last) return *explored;
  return wants_last ? loader.last_file() : loader.process();
}

std::shared_ptr<Heap> load_heap(Invocation& invocation, const std::optional<std::string>& source,
                                const HeapColumns& columns) {
  return load_source(invocation, source, columns, Strings::kPrefixes).heap;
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
