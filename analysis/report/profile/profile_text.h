#pragma once

#include <string>

#include "profile/recording.h"

// How the amounts and the functions of a profile are put into words.
namespace biopsy {

// "1,204", "1.5 s" or "3.3 MiB"
std::string format_amount(double amount, const Measure& measure);

// "1,204 samples", where the bare amount does not say what it is.
std::string describe_amount(double amount, const Measure& measure);

// "12.5%"
std::string format_share(double amount, double whole);

// Its name, or for code without one its module.
std::string function_label(const Frame& frame);

// The end of its path, which is enough to tell namesakes apart: "models/order.rb".
std::string short_file(const Frame& frame);

}  // namespace biopsy
