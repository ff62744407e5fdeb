#pragma once

#include <string>
#include <string_view>

namespace biopsy {

// Where bytes go: a file, a terminal, a debugger's console, a parser.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::string_view bytes) = 0;
};

class StringSink : public Sink {
 public:
  void write(std::string_view bytes) override { text_ += bytes; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace biopsy
