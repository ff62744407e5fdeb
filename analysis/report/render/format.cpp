#include "report/render/format.h"

#include "base/text.h"

namespace biopsy {
namespace {

struct Spelling {
  Format format;
  std::string_view name;
  std::string_view extensions;
};

constexpr Spelling kSpellings[] = {
    {Format::kText, "text", ".txt .text .log"},
    {Format::kMarkdown, "markdown", ".md .markdown"},
    {Format::kJson, "json", ".json"},
    {Format::kSvg, "svg", ".svg"},
    {Format::kHtml, "html", ".html .htm"},
    {Format::kDot, "dot", ".dot .gv"},
    {Format::kMermaid, "mermaid", ".mmd .mermaid"},
    {Format::kFolded, "folded", ".folded .collapsed"},
    {Format::kHeapSnapshot, "heapsnapshot", ".heapsnapshot"},
    {Format::kPprof, "pprof", ".pprof .pb.gz .pb"},
    {Format::kTimeline, "timeline", ".trace.json"},
    {Format::kSpeedscope, "speedscope", ".speedscope.json .speedscope"},
    {Format::kCallgrind, "callgrind", ".callgrind .callgrind.out"},
};

}  // namespace

std::string_view name_of(Format format) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.format == format) return spelling.name;
  }
  return {};
}

std::optional<Format> format_named(std::string_view name) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name == name) return spelling.format;
  }
  return format_of_path(std::string(".").append(name));
}

bool is_path_of(Format format, std::string_view path) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.format != format) continue;
    for (const std::string_view extension : split(spelling.extensions, ' ')) {
      if (path.ends_with(extension)) return true;
    }
  }
  return false;
}

std::optional<Format> format_of_path(std::string_view path) {
  for (const Spelling& spelling : kSpellings) {
    if (is_path_of(spelling.format, path)) return spelling.format;
  }
  return std::nullopt;
}

bool is_export(Format format) {
  return format > Format::kJson;
}

bool is_json_export(Format format) {
  return format == Format::kTimeline || format == Format::kSpeedscope;
}

bool is_binary(Format format) {
  return format == Format::kPprof;
}

}  // namespace biopsy
