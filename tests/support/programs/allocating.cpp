#include "support/programs/allocating.h"

#include <cstdlib>

namespace biopsy::test {
Allocating::Allocating(const CrystalBuild& build, const Words& wrapper)
    : Process(wrapper + Words{build.of("allocating").program()}) {
  wait_for("ready");
}

std::string Allocating::obey(const std::string& command) {
  send(command + "\n");
  return wait_for("done ");
}

void Allocating::wait_for_progress() {
  const std::string before = obey("rounds");
  wait_until("the threads get further", [&] { return obey("rounds") != before; });
}

std::vector<CrystalBuild> allocating_builds() {
  std::vector<CrystalBuild> builds = crystal_builds();
  std::erase_if(builds, [](const CrystalBuild& build) {
    if (std::getenv("BIOPSY_ALL_BUILDS") != nullptr) return build.is_stripped();
    return build.name() != "1.6-default" && build.name() != "1.6-static";
  });
  return builds;
}

}  // namespace biopsy::test
