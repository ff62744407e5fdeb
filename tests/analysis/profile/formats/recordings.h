#pragma once

#include <array>
#include <string>

#include "profile/recording.h"
#include "report/render/format.h"

namespace biopsy::test {

inline constexpr std::array kProfileFormats{Format::kFolded, Format::kSpeedscope, Format::kPprof,
                                            Format::kCallgrind};

// 100 samples of two threads, with a cycle, a C function and the collector.
Recording shop();

// What figures() gives for it.
extern const std::string kShopFigures;

// Nanoseconds and calls.
Recording exact_shop();

std::string written(const Recording& recording, Format format);
Recording parsed(const std::string& bytes);

// The message for a file that is refused, then the next step.
std::string refusal(const std::string& bytes);

// A line for each function, by name: "name file self total", and the calls where they are known.
std::string figures(const Recording& recording);

// The one with this name. Throws if there is none.
CallGraph::Function function_in(const CallGraph& graph, const std::string& name);
CallGraph::Function function_named(const Recording& recording, const std::string& name);

// Written by the first release that had the format.
std::string fixture(Format format);

}  // namespace biopsy::test
