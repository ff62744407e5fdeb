#include "report/report.h"

#include "report/render/markdown.h"
#include "report/render/plain_text.h"

namespace biopsy {

void render(const Report& report, Format format, Colour colour, Sink& out) {
  if (format == Format::kText) {
    write_text(report.document(), colour, out);
  } else if (format == Format::kMarkdown) {
    write_markdown(report.markdown_document(), out);
  } else if (format == Format::kJson) {
    JsonWriter json(out);
    json.object([&] {
      report.write_json(json);
      if (const auto pause = report.pause()) json.field("pause_ms", in_milliseconds(*pause));
    });
    out.write("\n");
  } else {
    report.write_export(format, out);
  }
}

}  // namespace biopsy
