#pragma once

#include "base/io/sink.h"
#include "report/render/document.h"

namespace biopsy {

// Elements for the body of a page, which styles the classes strong, faint, alarm, right and record.
void write_html(const Document& document, Sink& out);

}  // namespace biopsy
