#pragma once

#include <string>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// One page of a headless Chromium without a network, driven over the DevTools protocol.
class Browser {
 public:
  // Returns once the page has loaded.
  explicit Browser(const std::string& url);

  // The value of a JavaScript expression, or of its promise. Throws if it does.
  Json evaluate(const std::string& expression);

  // Real input. The mouse goes to the middle of the element that the expression gives.
  void click(const std::string& element);
  void type(const std::string& ascii);
  void press(const std::string& key);

  // Exceptions that the page's own scripts did not catch.
  const std::vector<std::string>& errors() const { return errors_; }

 private:
  Json call(const std::string& method, const std::string& parameters);

  Scratch profile_;
  Process process_;
  std::string session_;
  int last_id_ = 0;
  std::vector<std::string> errors_;
};

}  // namespace biopsy::test
