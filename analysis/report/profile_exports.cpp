#include "report/profile_exports.h"

#include "base/error.h"
#include "report/pprof.h"

namespace biopsy {

void write_profile(const Recording& recording, Format format, Sink& out) {
  if (format == Format::kPprof) return write_pprof(recording.profile, 0, out);
  throw Error("a profile cannot be written as " + std::string(name_of(format)) + ".");
}

}  // namespace biopsy
