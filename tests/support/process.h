#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/io/descriptor.h"
#include "support/json.h"

namespace biopsy::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Outcome {
  int exit_code = 0;  // 128 + the signal, for one that was killed
  std::string out;
  std::string err;
};

// A program that the test started, in its own process group, which is killed when this goes out of
// scope. Every wait has a deadline, and throws with the program's output when it passes.
// To set a variable, start the words with "env", "NAME=value".
class Process {
 public:
  explicit Process(const Words& words);
  Process(const Process&) = delete;
  ~Process();

  int pid() const { return pid_; }
  std::string pid_text() const { return std::to_string(pid_); }

  void send(const std::string& text);
  std::string read_line();

  // Skips standard output up to a line that starts with `prefix`, and returns the rest of it.
  std::string wait_for(const std::string& prefix);

  // Ends its input, and waits for it to exit.
  Outcome finish(const std::string& last_input = "");

  // The same after a Ctrl-C.
  Outcome interrupt();

  // For a Crystal program: until its event loop has nothing to do.
  void wait_until_idle() const;

  // Has gdb write a core of it to `path`, and returns that.
  std::string write_core(const std::string& path) const;

 private:
  bool exchange();

  int pid_ = 0;
  bool reaped_ = false;
  Descriptor in_, out_, err_;
  std::string unsent_;
  bool close_input_ = false;
  Outcome outcome_;
};

Outcome run(const Words& words, const std::string& input = "");

// Its standard output; throws unless it succeeds.
std::string output_of(const Words& words, const std::string& input = "");

// Runs build/biopsy.
Outcome biopsy(Words arguments, const std::string& input = "");

// The same with --json; throws unless it succeeds.
Json biopsy_json(const Words& arguments, const std::string& input = "");

// Polls until `condition` holds; throws, naming `what`, if it never does.
void wait_until(const std::string& what, const std::function<bool()>& condition);

}  // namespace biopsy::test
