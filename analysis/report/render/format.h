#pragma once

#include <optional>
#include <string_view>

namespace biopsy {

// Every report has the first three. The others are exports, which a command offers by name.
enum class Format {
  kText,
  kMarkdown,
  kJson,
  kSvg,
  kHtml,
  kDot,
  kMermaid,
  kFolded,
  kHeapSnapshot,
  kPprof,
  kTimeline,
  kSpeedscope,
  kCallgrind,
};

std::string_view name_of(Format format);
std::optional<Format> format_named(std::string_view name);
bool is_path_of(Format format, std::string_view path);
std::optional<Format> format_of_path(std::string_view path);

// An export that is JSON too, so that its file may well end in .json.
bool is_json_export(Format format);

bool is_export(Format format);
bool is_binary(Format format);

}  // namespace biopsy
