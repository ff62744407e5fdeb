#pragma once

#include "profile/formats/reader.h"

// A stack on each line, outermost first, and its weight: "main;work - app.rb:3 17".
namespace biopsy::folded {

// Between a function and its place. Inside either of them it is written as kEscapedSeparator.
inline constexpr std::string_view kSeparator = " - ";
inline constexpr std::string_view kEscapedSeparator = " \\x2d ";

// The format has no header, so weights other than samples are named by a stack that weighs
// nothing, which viewers do not draw: "(biopsy 1: time in nanoseconds) 0".
inline constexpr std::string_view kUnitLineStart = "(biopsy ";

std::string replace_all(std::string text, std::string_view from, std::string_view to);

// A Ruby frame may start with "#<Class:", so not every "#" starts one.
bool is_comment(std::string_view line);

// Whether a file's name without a line is taken for one.
bool looks_like_path(std::string_view text);

bool recognizes(std::string_view bytes);
Recording read(std::string_view bytes, Monitor& monitor);

}  // namespace biopsy::folded
