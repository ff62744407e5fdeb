#pragma once

#include "base/sink.h"
#include "profile/profile.h"

namespace biopsy {

// profile.proto, gzipped, with every measure. Viewers start with `main_measure`.
void write_pprof(const Profile& profile, size_t main_measure, Sink& out);

}  // namespace biopsy
