#pragma once

#include "base/duration.h"
#include "base/io/json_writer.h"
#include "base/io/sink.h"
#include "report/render/document.h"
#include "report/render/format.h"

namespace biopsy {

// The result of one command, which can be rendered in any number of formats.
class Report {
 public:
  virtual ~Report() = default;

  virtual Document document() const = 0;

  // For a report whose terminal layout would make a poor table.
  virtual Document markdown_document() const { return document(); }

  // Writes the keys of the one top-level object.
  virtual void write_json(JsonWriter& json) const = 0;

  // Asked only for the exports that the command's table entry lists.
  virtual void write_export(Format /*format*/, Sink& /*out*/) const {}

  // Whether a --fail-on condition was found.
  virtual bool found_failure() const { return false; }

  // How long a process stood still for a result that could as well have come from a file.
  void set_pause(std::optional<Duration> pause) { pause_ = pause; }
  std::optional<Duration> pause() const { return pause_; }

 private:
  std::optional<Duration> pause_;
};

enum class Colour : bool { kOff, kOn };

void render(const Report& report, Format format, Colour colour, Sink& out);

}  // namespace biopsy
