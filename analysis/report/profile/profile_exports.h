#pragma once

#include "base/io/sink.h"
#include "profile/recording.h"
#include "report/render/format.h"

namespace biopsy {

// As Format::kFolded, kSpeedscope, kPprof or kCallgrind.
void write_profile(const Recording& recording, Format format, Sink& out);

}  // namespace biopsy
