#include <algorithm>

#include "rails.h"
#include "support/programs/native.h"

namespace biopsy::test {
namespace {

TEST_CASE("a gem's C extension that leaks behind one endpoint of a busy Rails is found") {
  const Scratch gems;
  const std::string folder = gems.path("gems/thumbnailer-1.2.0/lib");
  std::filesystem::create_directories(folder);
  std::filesystem::copy(build_path("native_work.so"), folder);
  Words rubies = rubies_with_gems();
  if (tests_only_the_ends()) rubies.resize(1);
  for (const std::string& ruby : rubies) {
    INFO(ruby);
    Storefront shop(ruby, 0, 4, {"RUBYOPT=-r" + folder + "/native_work.so"});
    const auto served = [&](const std::string& action) {
      const std::string lines = read_file(shop.folder.path("timers"));
      double count = 0;
      for (size_t at = 0; (at = lines.find(action, at)) != lines.npos; ++at) ++count;
      return count;
    };
    for (const char* path : {"/orders", "/health"}) shop.get("often", path);
    wait_until("it is warm", [&] { return served("#index") >= 3; });

    Tracker tracker(shop.puma.pid());
    for (int client = 0; client < 4; ++client) shop.get("100", "/thumbnail");
    wait_until("all are served", [&] { return served("#thumbnail") == 400; });
    const Json tracked = tracker.result();
    const Json& site = tracked["sites"][0];
    CHECK(site["package"].text() == "thumbnailer");
    CHECK(depth_of(site, "leak_buffer") == 0);
    CHECK(depth_of(site, "OrdersController#thumbnail") < site["stack"].items().size());
    CHECK(site["live_bytes"].number() == within(0.2, 400 * 200'000));
  }
}

}  // namespace
}  // namespace biopsy::test
