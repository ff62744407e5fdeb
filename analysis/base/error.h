#pragma once

#include <stdexcept>
#include <string>

namespace biopsy {

// A failure that the user is told about: what failed and why, then what to do next.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& what_and_why, std::string next_step = {})
      : std::runtime_error(what_and_why), next_step_(std::move(next_step)) {}

  const std::string& next_step() const { return next_step_; }

 private:
  std::string next_step_;
};

// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Not an Error, so that code which records an Error and carries on cannot swallow Ctrl-C.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "cancelled"; }
};

// strerror's text in the middle of a sentence: "no such file or directory".
std::string describe_errno(int number);

}  // namespace biopsy
