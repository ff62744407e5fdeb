#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "base/error.h"
#include "foreign_files.h"

namespace biopsy::test {
namespace {

std::string mutated(std::string bytes, std::mt19937& random) {
  for (size_t left = 1 + random() % 3; left > 0 && !bytes.empty(); --left) {
    const size_t at = random() % bytes.size();
    switch (random() % 8) {
      case 0:
        bytes.resize(at);
        break;
      case 1:
        bytes.erase(at, random() % 16);
        break;
      case 2:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 32));
        break;
      case 3:
        bytes[at] = static_cast<char>(random());
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 4));
    }
  }
  return bytes;
}

TEST_CASE("a changed file is refused with an Error, or gives sound amounts") {
  for (const std::string& path :
       {stackprof_files().folder.path("custom-raw.dump"),
        stackprof_files().folder.path("object-graph.dump"),
        stackprof_files().folder.path("custom-raw.json"), cprofile_files().folder.path("c.prof"),
        cprofile_files().folder.path("version0.prof"),
        cpuprofile_files().folder.path("node.cpuprofile"),
        cpuprofile_files().folder.path("head.cpuprofile")}) {
    CAPTURE(path);
    const std::string original = read_file(path);
    std::mt19937 random(1);
    int accepted = 0;
    int refused = 0;
    for (int round = 0; round < 500; ++round) {
      try {
        const double total = parsed(mutated(original, random)).profile.totals(0)[kEmptyStack];
        REQUIRE((std::isfinite(total) && total >= 0));
        ++accepted;
      } catch (const Error&) {
        ++refused;
      }
    }
    CHECK(accepted > 0);
    CHECK(refused > 0);
  }
}

}  // namespace
}  // namespace biopsy::test
