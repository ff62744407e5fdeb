#include "rails.h"

#include <map>
#include <sstream>

#include "support/answers.h"

namespace biopsy::test {
namespace {

struct Timers {
  double whole = 0, database = 0, upstream = 0;
};

std::map<std::string, Timers> timers_in(const std::string& lines) {
  std::map<std::string, Timers> sums;
  std::istringstream in(lines);
  Timers each;
  for (std::string name; in >> name >> each.whole >> each.database >> each.upstream;) {
    Timers& sum = sums[name];
    sum = {sum.whole + each.whole, sum.database + each.database, sum.upstream + each.upstream};
  }
  return sums;
}

// A share of 1,000 samples is good to 1.6 points. A timer also runs while its thread waits for the
// GVL.
void check_split(const Json& group, const Timers& timed) {
  const auto share = [&](const char* part) {
    return group["split"][part].number() / group["total"].number();
  };
  const double database = timed.database / timed.whole;
  const double network = timed.upstream / timed.whole;
  MESSAGE(group["name"].text(), ": database ", share("database"), " against ", database,
          ", network ", share("network"), " against ", network);
  for (const auto& [ours, theirs] :
       {std::pair(share("database"), database), std::pair(share("network"), network),
        std::pair(share("cpu") + share("gc"), 1 - database - network)}) {
    CHECK(theirs > ours - 0.1);
    CHECK(theirs < ours + share("gvl") + 0.1);
  }
}

void check_profile(Storefront& shop) {
  const std::string timers = shop.folder.path("timers");
  for (const char* path : {"/orders", "/prices/slow"}) shop.get("often", path + ("?q=" + kSecret));
  wait_until("it is warm",
             [&] { return timers_in(read_file(timers))["OrdersController#index"].whole > 0.2; });
  const size_t before = read_file(timers).size();
  const std::string file = shop.folder.path("wall.pb.gz");
  const Outcome outcome =
      shop.run({"profile", "--by", "request", "-d", "3s", "--rate", "500", "--json", "-o", file});
  auto own = timers_in(read_file(timers).substr(before));
  REQUIRE(outcome.exit_code == 0);
  CHECK_FALSE(contains(outcome.out, kSecret));

  const Json profile = Json::parse(outcome.out);
  const Json& groups = profile["groups"];
  const bool is_orders_first = groups[0]["name"].text() == "OrdersController#index";
  const Json& orders = groups[is_orders_first ? 0 : 1];
  const Json& prices = groups[is_orders_first ? 1 : 0];
  REQUIRE(orders["name"].text() + prices["name"].text() ==
          "OrdersController#indexPricesController#show");
  for (const Json* group : {&orders, &prices}) check_split(*group, own[(*group)["name"].text()]);

  CHECK(orders["repeated"][0]["sql"].text() ==
        R"(SELECT "lines".* FROM "lines" WHERE "lines"."order_id" = ?)");
  CHECK(orders["repeated"][0]["times"].integer() >= 30);
  CHECK(orders["repeated"][0]["times"].integer() <= 60);
  CHECK(prices["repeated"].items().empty());
  CHECK(profile["application"].where("function", "OrdersController#index")["own"].number() > 0);
  const Json saved = biopsy_json({"profile", "report", file, "--by", "request"});
  CHECK(saved["groups"].where("name", "OrdersController#index")["split"]["database"].number() ==
        orders["split"]["database"].number());
}

void check_stuck_requests(Storefront& shop) {
  shop.get("once", "/prices/never?token=" + kSecret);
  shop.get("once", "/search?q=" + kSecret);
  const Json answer = shop.await([](const Json& each) {
    const Json* stuck = each["requests"].find("path", "/prices/never");
    return stuck != nullptr && !(*stuck)["peer"].is_null() &&
           count_doing(each, "sleeps: SELECT") == 1;
  });
  const Json& stuck = answer["requests"].where("path", "/prices/never");
  CHECK(stuck["method"].text() == "GET");
  CHECK(stuck["name"].text() == "PricesController#show");
  CHECK(stuck["peer"].text() == "127.0.0.1:" + shop.shoppers.upstream);
  CHECK(stuck["frame"]["line"].integer() ==
        line_of(source_path("tests/programs/storefront.rb"), "# the upstream"));
  CHECK_FALSE(stuck["age_is_least"].flag());
  const Json& search = answer["requests"].where("path", "/search");
  CHECK(search["sql"].text() == "SELECT slowly(?) FROM lines WHERE id = ?");
  bool is_holder = false;
  for (const Json& pool : answer["pools"].items()) {
    for (const Json& holder : pool["holders"].items()) {
      is_holder = is_holder || (pool["pid"].integer() == search["pid"].integer() &&
                                holder.text() == search["fiber"].text());
    }
  }
  CHECK(is_holder);

  for (const Words& command : {Words{"requests"},
                               {"fibers", "--no-copy"},
                               {"profile", "--by", "request", "-d", "100ms"}}) {
    CHECK_FALSE(contains(shop.run(command).out + shop.run(command + Words{"--json"}).out, kSecret));
  }
  const std::string shown = shop.run({"requests", "--values"}).out;
  CHECK_CONTAINS(shown, "/prices/never?token=" + kSecret);
  CHECK_CONTAINS(shown, "slowly('" + kSecret + "')");
}

TEST_CASE("in a Rails cluster under load, the slow actions and the stuck requests are found") {
  for (const std::string& ruby : rubies_with_gems()) {
    INFO(ruby);
    Storefront shop(ruby, 2, 4);
    const Json idle = shop.ask({"profile", "--mode", "wall", "-d", "300ms"});
    CHECK(idle["idle"].number() > 10 * idle["total"].number());
    CHECK_CONTAINS(notes_of(idle), "idle threads");
    check_profile(shop);
    check_stuck_requests(shop);
  }
}

}  // namespace
}  // namespace biopsy::test
