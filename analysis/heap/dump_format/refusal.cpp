#include "heap/dump_format/refusal.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::dump_format {
namespace {

constexpr const char* kMakeOne = "Make one with: biopsy heap dump FILE -p PID";
constexpr const char* kUnpack = "Unpack it first; biopsy reads plain, gzip and zstd files.";
constexpr const char* kConvert = "Convert it with: iconv -f UTF-16 -t UTF-8";

struct OtherFormat {
  std::string_view magic;
  const char* description;
  const char* next_step;
};

constexpr OtherFormat kOtherFormats[] = {
    {"\177ELF", "a program or a core file", "For a Crystal program's core, give --core FILE."},
    {"\3757zXZ", "compressed with xz", kUnpack},
    {"BZh91AY", "compressed with bzip2", kUnpack},
    {"PK\3\4", "a zip archive", kUnpack},
    {"\x1f\x8b", "compressed twice", kUnpack},
    {"\xff\xfe", "UTF-16 text", kConvert},
    {"\xfe\xff", "UTF-16 text", kConvert},
};

[[noreturn]] void refuse(const std::string& name, std::string_view why, const char* next_step) {
  throw Error(fmt::format("{} is not a heap dump: {}.", name, why), next_step);
}

}  // namespace

void refuse_if_other_format(const std::string& name, std::string_view start) {
  for (const OtherFormat& format : kOtherFormats) {
    if (start.starts_with(format.magic)) {
      refuse(name, std::string("it is ") + format.description, format.next_step);
    }
  }
}

void refuse_input(const std::string& name, std::string_view start) {
  refuse_if_other_format(name, start);
  const auto has = [&](std::string_view part) { return start.find(part) != start.npos; };
  const std::string_view content = trim(start);
  if (content.empty()) refuse(name, "it is empty", kMakeOne);
  if (has("\"type\"") && has("\"0x")) {
    if (content.starts_with('[')) {
      throw Error(fmt::format("cannot read {}: its records are wrapped in an array.", name),
                  "Put one on each line with: jq -c '.[]'");
    }
    if (has("{\n") || has("{\r\n")) {
      throw Error(fmt::format("cannot read {}: it is pretty-printed.", name),
                  "Put one record on each line with: jq -c .");
    }
  }
  refuse(name, "no line in it describes an object", kMakeOne);
}

}  // namespace biopsy::dump_format
