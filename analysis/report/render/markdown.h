#pragma once

#include "base/io/sink.h"
#include "report/render/document.h"

namespace biopsy {

// GitHub's flavour, for pasting into a ticket.
void write_markdown(const Document& document, Sink& out);

}  // namespace biopsy
