#pragma once

#include <string>
#include <utility>

#include "base/numbers.h"
#include "report/report.h"

namespace biopsy {

inline std::string describe_loaded(const std::string& source, uint64_t objects) {
  return "Loaded " + format_count(objects, "object") + " from " + source + ".";
}

// `heap explore` in a debugger, which has its own prompt, so it is enough to say how to go on.
class KeptHeapReport : public Report {
 public:
  // `source_words` name the heap to a later command, and are empty for the debugger's process.
  KeptHeapReport(std::string source, uint64_t objects, std::string source_words)
      : source_(std::move(source)), objects_(objects), source_words_(std::move(source_words)) {}

  Document document() const override {
    return {Paragraph{{describe_loaded(source_, objects_),
                       source_words_.empty() ? "It is kept until the process resumes. Go on with:"
                                             : "It is kept between commands. Go on with:"}},
            Paragraph{{"  heap summary" + source_words_,
                       "  heap find" + source_words_ + " --type String",
                       "  heap path" + source_words_ + " ADDRESS"}}};
  }

  void write_json(JsonWriter& json) const override {
    json.field("source", source_).field("objects", objects_);
  }

 private:
  std::string source_;
  uint64_t objects_;
  std::string source_words_;
};

}  // namespace biopsy
