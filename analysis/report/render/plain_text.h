#pragma once

#include "report/report.h"

namespace biopsy {

void write_text(const Document& document, Colour colour, Sink& out);

}  // namespace biopsy
