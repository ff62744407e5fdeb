#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "profile/queries/filter.h"
#include "profile/queries/focus.h"
#include "profile/queries/packages.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

using Origin = Frame::Origin;

struct Listed {
  std::vector<std::string> functions;  // innermost first
  double amount;
};

// Few names, so that there is much recursion.
std::vector<Listed> random_stacks(std::mt19937& random) {
  std::vector<Listed> stacks(1 + random() % 30);
  for (Listed& stack : stacks) {
    stack.amount = 1 + random() % 9;
    stack.functions.resize(1 + random() % 8);
    for (std::string& name : stack.functions) name = std::string(1, "abcdef"[random() % 6]);
  }
  return stacks;
}

// Each function is a gem of its own, and is seen on two lines.
Profile profile_of(const std::vector<Listed>& stacks) {
  Profile profile({kSampleCount});
  uint32_t line = 0;
  for (const Listed& stack : stacks) {
    std::vector<FrameId> frames;
    for (const std::string& name : stack.functions) {
      frames.push_back(profile.intern({.function = name,
                                       .file = "/gems/" + name + "-1.0/lib/x.rb",
                                       .line = 1 + ++line % 2,
                                       .origin = Origin::kDependency}));
    }
    profile.add(profile.stack_of(frames), 0, stack.amount);
  }
  return profile;
}

double sum_where(const std::vector<Listed>& stacks, auto holds) {
  double sum = 0;
  for (const Listed& stack : stacks) sum += holds(stack.functions) ? stack.amount : 0;
  return sum;
}

TEST_CASE("functions, calls and packages count each stack once, as a search of the stacks does") {
  std::mt19937 random(8);
  for (int round = 0; round < 200; ++round) {
    const std::vector<Listed> stacks = random_stacks(random);
    const Profile profile = profile_of(stacks);
    const auto check = [&](const std::string& name, double self, double total) {
      CHECK(self == sum_where(stacks, [&](const auto& all) { return all[0] == name; }));
      CHECK(total ==
            sum_where(stacks, [&](const auto& all) { return std::ranges::count(all, name) > 0; }));
    };
    const CallGraph graph = call_graph_of(profile);
    for (const auto& each : graph.functions) check(each.frame.function, each.self, each.total);
    for (const auto& each : Packages(profile).shares()) check(each.package, each.self, each.total);
    for (const CallGraph::Call& call : graph.calls) {
      const std::vector pair{graph.functions[call.callee].frame.function,
                             graph.functions[call.caller].frame.function};
      CHECK(call.total == sum_where(stacks, [&](const auto& all) {
              return !std::ranges::search(all, pair).empty();
            }));
    }

    const CallGraph guessed = call_graph_of(guess_stacks(graph, kSampleCount));
    for (const auto& each : guessed.functions) {
      CHECK(each.self == doctest::Approx(sum_where(stacks, [&](const auto& all) {
              return all[0] == each.frame.function;
            })));
    }

    Recording focused{.profile = profile_of(stacks)};
    narrow(focused, {.focus = "a"});
    CHECK(call_graph_of(focused).total() ==
          sum_where(stacks, [](const auto& all) { return std::ranges::count(all, "a") > 0; }));
  }
}

TEST_CASE("a graph in which each function has one caller gives its stacks back") {
  const Profile profile = profile_of({{{"c", "b", "a"}, 5}, {{"d", "a"}, 3}, {{"a"}, 2}});
  const CallGraph guessed = call_graph_of(guess_stacks(call_graph_of(profile), kSampleCount));
  std::map<std::string, double> totals;
  for (const auto& each : guessed.functions) totals[each.frame.function] = each.total;
  CHECK(totals == std::map<std::string, double>{{"a", 10}, {"b", 5}, {"c", 5}, {"d", 3}});
}

TEST_CASE("a path tells its package") {
  const std::pair<std::string, std::string> kCases[] = {
      {"/usr/lib/ruby/gems/3.1.0/gems/net-http2-0.18.5/lib/net.rb", "net-http2"},
      {"/app/vendor/bundle/ruby/3.3.0/gems/nokogiri-1.16.0-x86_64-linux/lib/a.rb", "nokogiri"},
      {"/app/vendor/bundle/ruby/3.3.0/bundler/gems/rails-af1d9e3a7b2c/lib/a.rb", "rails"},
      {"/usr/lib/ruby/vendor_ruby/rack/utils.rb", "rack"},
      {"/usr/lib/ruby/vendor_ruby/rubygems/core_ext/kernel_require.rb", kStandardLibrary},
      {"/usr/lib/ruby/3.1.0/set.rb", kStandardLibrary},
      {"<internal:kernel>", kStandardLibrary},
      {"/app/lib/gems/cutter.rb", kApplication},
      {"/app/lib/billing/src/invoice.rb", kApplication},
      {"/app/lib/kemal/src/kemal/route.cr", "kemal"},
      {"/usr/share/crystal/src/string.cr", kStandardLibrary},
      {"/app/src/main.cr", kApplication},
      {"/usr/lib/python3.11/site-packages/yaml/loader.py", "yaml"},
      {"/usr/lib/python3.11/json/decoder.py", kStandardLibrary},
      {"/app/node_modules/a/node_modules/@babel/core/index.js", "@babel/core"},
      {"node:internal/main", kStandardLibrary},
  };
  for (const auto& each : kCases) {
    CHECK(package_of({.file = each.first, .origin = Origin::kUser}) == each.second);
  }
}

TEST_CASE("a method is named by its end, but never by half a word") {
  CHECK(names_function("Cart#total", "Shop::Cart#total"));
  CHECK(names_function("total", "Shop::Cart#total"));
  CHECK(!names_function("Cart#total", "Shop::GoCart#total"));
  CHECK(!names_function("Cart#total", "block in Shop::Cart#total"));
  CHECK(!names_function("", "Cart#"));
}

}  // namespace
}  // namespace biopsy::test
