#pragma once

#include "base/sink.h"
#include "report/document.h"

namespace biopsy {

// GitHub's flavour, for pasting into a ticket.
void write_markdown(const Document& document, Sink& out);

}  // namespace biopsy
