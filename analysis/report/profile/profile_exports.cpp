#include "report/profile/profile_exports.h"

#include "base/error.h"
#include "profile/formats/pprof/writer.h"
#include "profile/formats/writers.h"

namespace biopsy {

void write_profile(const Recording& recording, Format format, Sink& out) {
  if (format == Format::kFolded) return write_folded_profile(recording, out);
  if (format == Format::kSpeedscope) return write_speedscope(recording, out);
  if (format == Format::kPprof) return write_pprof(recording, out);
  if (format == Format::kCallgrind) return write_callgrind(recording, out);
  throw Error("a profile cannot be written as " + std::string(name_of(format)) + ".");
}

}  // namespace biopsy
