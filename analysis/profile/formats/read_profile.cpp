#include "profile/formats/read_profile.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/io/input_stream.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/callgrind/reader.h"
#include "profile/formats/folded/reader.h"
#include "profile/formats/foreign/foreign_readers.h"
#include "profile/formats/foreign/vernier_reader.h"
#include "profile/formats/pprof/reader.h"
#include "profile/formats/reader.h"
#include "profile/formats/refusal.h"
#include "profile/formats/speedscope/reader.h"

namespace biopsy {
namespace {

constexpr size_t kMostBytes = size_t{2} << 30;

// The first that recognizes a file reads it, so the formats without a signature come last.
const std::vector<ProfileReader> kReaders{
    {"speedscope", speedscope::recognizes, speedscope::read},
    {"stackprof", is_stackprof, read_stackprof},
    {"Vernier", is_vernier, read_vernier},
    {"cProfile", is_cprofile, read_cprofile},
    {"cpuprofile", is_cpuprofile, read_cpuprofile},
    {"callgrind", callgrind::recognizes, callgrind::read},
    {"pprof", pprof::recognizes, pprof::read},
    {"folded stacks", folded::recognizes, folded::read},
};

std::string readable_formats() {
  std::vector<std::string> names;
  names.reserve(kReaders.size());
  for (const ProfileReader& reader : kReaders) names.emplace_back(reader.name);
  return join(names, ", ");
}

}  // namespace

Recording parse_profile(std::string_view bytes, const std::string& name, Monitor& monitor) {
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    throw Error(fmt::format("cannot read {}: it is UTF-16 text.", name),
                "Convert it with `iconv -f UTF-16 -t UTF-8`.");
  }
  for (const ProfileReader& reader : kReaders) {
    if (!reader.recognizes(bytes)) continue;
    try {
      Recording recording = reader.read(bytes, monitor);
      recording.source = name;
      return recording;
    } catch (const Error& reason) {
      monitor.check();  // a timeout is no fault of the file's
      std::string_view cause = reason.what();
      if (cause.ends_with('.')) cause.remove_suffix(1);
      throw Error(fmt::format("cannot read {} as {}: {}.", name, reader.name, cause),
                  reason.next_step().empty() ? "Copy or record it again." : reason.next_step());
    }
  }
  refuse_as_profile(bytes, name, readable_formats());
}

Recording read_profile(const std::string& path, Monitor& monitor) {
  InputStream input(path, monitor);
  std::string bytes;
  std::string block(size_t{1} << 18, '\0');
  while (const size_t count = input.read(block)) {
    if (bytes.size() + count > kMostBytes) {
      throw Error(fmt::format("cannot read {}: it holds more than {}.", input.name(),
                              format_bytes(kMostBytes)),
                  "Record a shorter profile.");
    }
    bytes.append(block, 0, count);
  }
  return parse_profile(bytes, input.name(), monitor);
}

}  // namespace biopsy
