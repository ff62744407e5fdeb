#include "commands/cli/outputs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/numbers.h"
#include "base/text.h"
#include "commands/cli/shared_options.h"

namespace biopsy {
namespace {

using Stream = FrontEnd::Stream;

std::vector<Format> formats_of(const Command& command) {
  std::vector<Format> formats{Format::kText, Format::kMarkdown, Format::kJson};
  for (const Format format : command.exports) formats.push_back(format);
  return formats;
}

Format require_offered(const Command& command, std::optional<Format> format,
                       std::string_view as_typed) {
  const std::vector<Format> offered = formats_of(command);
  if (format && std::count(offered.begin(), offered.end(), *format) > 0) return *format;
  throw UsageError(
      fmt::format("{}: \"{}\" names no format that it writes.", command.name, as_typed),
      fmt::format("Give --format one of: {}.", format_names(command)));
}

std::optional<Format> asked_format(const Command& command, const Arguments& arguments) {
  const auto name = arguments.text(options::kFormat);
  if (arguments.has(options::kJson)) {
    if (name && *name != "json") throw UsageError("--json and --format " + *name + " disagree.");
    return Format::kJson;
  }
  if (!name) return std::nullopt;
  return require_offered(command, format_named(*name), *name);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

// For an option that names its format, such as --dot FILE. An unknown extension says nothing, and
// text is what several formats are, but x.png must not come to hold SVG.
Format format_written_by(const Option& option, Format named, const std::string& path) {
  constexpr std::string_view kForeign[] = {".png", ".jpg", ".jpeg", ".gif", ".webp",
                                           ".pdf", ".csv", ".gz",   ".zst", ".zip"};
  const std::string lower = lower_case(path);
  const std::optional<Format> implied = format_of_path(lower);
  if (named == Format::kSvg && implied == Format::kHtml) return Format::kHtml;
  if (is_json_export(named) && implied == Format::kJson) return named;
  const bool disagrees = implied ? implied != named && implied != Format::kText
                                 : std::any_of(std::begin(kForeign), std::end(kForeign),
                                               [&](auto end) { return lower.ends_with(end); });
  if (!disagrees) return named;
  throw UsageError(
      fmt::format("--{} writes {}, but \"{}\" names another format.", option.name, name_of(named),
                  path),
      fmt::format("End the name in .{}.", is_json_export(named) ? "json" : name_of(named)));
}

// An export of the command comes first, since "x.trace.json" is plain JSON to every other command.
std::optional<Format> format_implied(const Command& command, const std::string& path) {
  for (const Format format : command.exports) {
    if (is_path_of(format, path)) return format;
  }
  return format_of_path(path);
}

// Passes bytes on in large pieces, since each print may be a call into a debugger, and lets the
// user cancel between them. Pieces end where a write did, so no character is cut in two.
class Batches : public Sink {
 public:
  Batches(Monitor& monitor, std::function<void(std::string_view)> pass_on)
      : monitor_(monitor), pass_on_(std::move(pass_on)) {}

  void write(std::string_view bytes) override {
    pending_ += bytes;
    if (pending_.size() < kBatchBytes) return;
    monitor_.check();
    flush();
  }

  // It does not cancel: a command that has done its work must say so.
  void flush() {
    pass_on_(pending_);
    pending_.clear();
  }

 private:
  static constexpr size_t kBatchBytes = 1 << 18;

  Monitor& monitor_;
  std::function<void(std::string_view)> pass_on_;
  std::string pending_;
};

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return a == b || (stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
                    first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

}  // namespace

std::unique_ptr<OutputFile> create_output(const Invocation& invocation, const std::string& path) {
  for (const std::string& operand : invocation.arguments().operands()) {
    if (operand == "-" || !is_same_file(operand, path)) continue;
    throw UsageError(fmt::format("writing to {} would destroy the file that is being used.", path),
                     "Give the output another name.");
  }
  return invocation.create_file(path);
}

Colour colour_for(const FrontEnd& front_end) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool refused = no_color != nullptr && *no_color != '\0';
  return front_end.is_terminal(Stream::kResult) && !refused ? Colour::kOn : Colour::kOff;
}

std::string format_names(const Command& command) {
  std::vector<std::string> names;
  for (const Format format : formats_of(command)) names.emplace_back(name_of(format));
  return join(names, ", ");
}

Outputs::Outputs(const Command& command, const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::optional<Format> asked = asked_format(command, arguments);
  printed_ = asked.value_or(Format::kText);

  for (const std::string& path : arguments.all(options::kOutput)) {
    // An export's extension outranks --json, which then still describes the printout.
    const std::optional<Format> implied = format_implied(command, path);
    const bool obey_flag = asked && !(implied && is_export(*implied) && !is_export(*asked));
    const Format format = obey_flag ? *asked : require_offered(command, implied, path);
    if (!is_export(format) || obey_flag) printed_.reset();
    files_.push_back({format, create_output(invocation, path)});
  }
  for (const Option& option : command.options) {
    if (!option.writes) continue;
    for (const std::string& path : arguments.all(option)) {
      const Format format = format_written_by(option, *option.writes, path);
      files_.push_back({format, create_output(invocation, path)});
    }
  }
  if (!asked && files_.empty()) printed_ = command.default_format;

  const FrontEnd& front_end = invocation.front_end();
  if (printed_ && is_binary(*printed_) &&
      (front_end.is_debugger() || front_end.is_terminal(Stream::kResult))) {
    throw UsageError(fmt::format("{} is a binary format, and cannot be shown.", name_of(*printed_)),
                     "Write it to a file with -o FILE.");
  }
}

std::vector<Format> Outputs::formats() const {
  std::vector<Format> all;
  if (printed_) all.push_back(*printed_);
  for (const File& each : files_) all.push_back(each.format);
  return all;
}

void Outputs::deliver(const Report& report, const Invocation& invocation) {
  FrontEnd& front_end = invocation.front_end();
  Monitor& monitor = invocation.monitor();
  for (File& each : files_) {
    Batches out(monitor, [&](std::string_view bytes) { each.file->write(bytes); });
    render(report, each.format, Colour::kOff, out);
    out.flush();
  }
  for (File& each : files_) {
    each.file->commit();
    invocation.tell(fmt::format("Wrote {} ({}, {}).", each.file->path(), name_of(each.format),
                                format_bytes(each.file->bytes())));
  }
  if (printed_) {
    Batches out(monitor, [&](std::string_view text) { front_end.print(Stream::kResult, text); });
    render(report, *printed_, colour_for(front_end), out);
    out.flush();
  }
}

}  // namespace biopsy
