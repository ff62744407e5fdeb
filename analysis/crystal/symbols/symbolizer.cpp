#include "crystal/symbols/symbolizer.h"

#include "base/numbers.h"
#include "base/text.h"
#include "crystal/symbols/demangle.h"

namespace biopsy::crystal {
namespace {

// Both of these functions are somewhere under the standard library's crystal/ folder.
std::string find_standard_library(const Module& executable) {
  for (const std::string_view function : {"__crystal_once", "main"}) {
    const auto address = executable.find_symbol(function);
    if (!address) continue;
    const std::string file = executable.frames_at(*address).back().file;
    const size_t folder = file.rfind("/crystal/");
    if (folder != file.npos) return file.substr(0, folder + 1);
  }
  return {};
}

// `shards install` puts a dependency's sources in lib/NAME/src/.
bool is_in_shard(std::string_view file) {
  const std::vector<std::string_view> parts = split(file, '/');
  for (size_t index = 0; index + 2 < parts.size(); ++index) {
    if (parts[index] == "lib" && parts[index + 2] == "src") return true;
  }
  return false;
}

}  // namespace

Symbolizer::Symbolizer(const Modules& modules, const Module& executable)
    : modules_(modules),
      executable_(executable),
      standard_library_(find_standard_library(executable)) {}

Frame::Origin Symbolizer::origin_of(std::string_view file) const {
  if (!file.ends_with(".cr") && !file.ends_with(".ecr")) return Frame::Origin::kNative;
  if (!standard_library_.empty() && file.starts_with(standard_library_)) {
    return Frame::Origin::kStandardLibrary;
  }
  return is_in_shard(file) ? Frame::Origin::kDependency : Frame::Origin::kUser;
}

const std::vector<Frame>& Symbolizer::frames_at(Address instruction) {
  std::vector<Frame>& frames = frames_[instruction];
  if (!frames.empty()) return frames;

  const Module* module = modules_.at(instruction);
  frames = module != nullptr ? module->frames_at(instruction) : std::vector<Frame>(1);
  std::string& function = frames.back().function;
  const std::vector<Frame> defined =
      is_cut(function) ? module->definitions_at(instruction) : std::vector<Frame>();
  function = defined.empty() ? demangle(function) : demangle_cut(function, defined.back().function);
  for (Frame& frame : frames) {
    // The compiler's mark for code that it made up.
    if (base_name(frame.file) == "??") frame = {.function = frame.function};
    frame.address = instruction;
    frame.origin = origin_of(frame.file);
    if (frame.file.empty() && module != nullptr) frame.file = module->path();
  }
  return frames;
}

Frame Symbolizer::site_of_block(Address proc) {
  Frame site = frames_at(proc).back();
  if (executable_.segment_at(proc) == nullptr) return site;
  site.column = 0;

  // The symbol says it best, as in "~procProc(Nil)@/app/main.cr:13": once optimized, the first
  // instruction may belong to any line of the block.
  const std::string symbol = executable_.frames_at(proc).back().function;
  const size_t at = symbol.find(")@");
  const size_t colon = symbol.rfind(':');
  if (at == symbol.npos || colon == symbol.npos || colon < at) return site;
  const auto line = parse_unsigned(std::string_view(symbol).substr(colon + 1));
  if (!line) return site;
  const std::string file = symbol.substr(at + 2, colon - at - 2);
  if (!site.file.ends_with(file)) site.file = file;  // else DWARF's, which may be more complete
  site.line = static_cast<uint32_t>(*line);
  site.origin = standard_library_.empty() ? Frame::Origin::kDependency : origin_of(site.file);
  return site;
}

std::optional<std::string> note_on_names(const Module& executable,
                                         std::string_view standard_library) {
  if (executable.file() == nullptr) {
    return executable.path() + " cannot be read, so frames have no names or lines.";
  }
  if (executable.file()->is_stripped()) {
    return executable.path() + " is stripped, so frames have no lines and some no name.";
  }
  if (!standard_library.empty()) return std::nullopt;
  return executable.path() + " has no line numbers; build it without --no-debug to see them.";
}

}  // namespace biopsy::crystal
