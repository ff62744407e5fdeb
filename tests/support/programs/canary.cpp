#include "support/programs/canary.h"

#include "support/environment.h"

namespace biopsy::test {

Words canary_words(const std::string& ruby) {
  return {ruby, "--disable-gems", source_path("tests/programs/canary.rb"),
          build_path("libcanary.so")};
}

}  // namespace biopsy::test
