#pragma once

#include "base/io/sink.h"
#include "profile/recording.h"

namespace biopsy {

// profile.proto, gzipped, with every measure. Viewers start with `main_measure`.
void write_pprof(const Profile& profile, size_t main_measure, Sink& out);

// The same with the period, and with the time that the samples stand for as a further measure.
void write_pprof(const Recording& recording, Sink& out);

}  // namespace biopsy
