#pragma once

#include <string>

#include "base/budget/budgeted_writes.h"
#include "base/io/descriptor.h"
#include "base/io/sink.h"

namespace biopsy {

// A file of mode 0600 that appears whole or not at all. The constructor finds out whether the path
// can be written, so make it before doing the work.
class OutputFile : public Sink {
 public:
  enum class IfExists { kRefuse, kReplace };

  OutputFile(std::string path, IfExists if_exists);
  OutputFile(const OutputFile&) = delete;
  ~OutputFile() override;

  void write(std::string_view bytes) override;

  // Gives the file its name. Without this call nothing is left behind.
  void commit();

  const std::string& path() const { return path_; }
  uint64_t bytes() const { return bytes_; }

 private:
  void check_destination() const;
  void open_draft();
  void flush();
  void write_out(std::string_view bytes);
  [[noreturn]] void fail(int error) const;

  std::string path_;
  IfExists if_exists_;
  Descriptor file_;
  BudgetedWrites writes_;
  std::string draft_path_;  // empty while the draft has no name
  std::string buffer_;
  uint64_t bytes_ = 0;
};

}  // namespace biopsy
