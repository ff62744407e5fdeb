#pragma once

#include "base/io/sink.h"
#include "profile/recording.h"

// The formats behind write_profile().
namespace biopsy {

// A name or a place in a folded stack. The format has no escapes, so what would end a frame, start
// its place or start a comment is spelled as \x3b, \x2d or \x23.
std::string folded_frame(std::string_view untrusted);

void write_folded_profile(const Recording& recording, Sink& out);
void write_folded_unit(const Measure& measure, Sink& out);
void write_speedscope(const Recording& recording, Sink& out);
void write_callgrind(const Recording& recording, Sink& out);

// A stack and one of its owners. Only the first measure is known by owner, so all of the others
// goes with a stack's first row.
struct ProfileRow {
  StackId stack = kEmptyStack;
  const Owner* owner = nullptr;
  double amount = 0;
  bool is_first = true;
};

std::vector<ProfileRow> rows_of(const Profile& profile);

}  // namespace biopsy
