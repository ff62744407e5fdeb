#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <csignal>

#include "support/environment.h"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const int failures = doctest::Context(argc, argv).run();
  constexpr int kSkipped = 77;  // CTest lists the file as skipped
  return failures == 0 && biopsy::test::anything_was_skipped() ? kSkipped : failures;
}
