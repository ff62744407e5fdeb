#include "crystal/types/catalog.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <sstream>

#include "attach/targets/ptrace_target.h"
#include "crystal/types/spelling.h"
#include "support/rounds.h"

#include "support/environment.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

using crystal::Catalog;
using crystal::TypeFacts;

constexpr uint32_t kMostIds = 5000;

// classes.cr at work, and what it says of itself.
struct Described {
  struct Class {
    uint32_t id = 0;
    uint32_t bytes = 0;
    std::string name;
  };

  explicit Described(const CrystalBuild& build) : program({build.of("classes").program()}) {
    for (std::string line; (line = program.read_line()) != "ready";) {
      std::istringstream words(line);
      std::string kind;
      words >> kind;
      if (kind == "class") {
        Class& each = classes.emplace_back();
        std::getline(words >> each.id >> each.bytes >> std::ws, each.name);
      } else if (kind == "global") {
        auto& [address, name] = globals.emplace_back();
        words >> address >> name;
      }
    }
  }

  Catalog catalog(const std::string& symbols = "") const {
    Monitor silent;
    const PtraceTarget target(program.pid(), build_path("biopsy"));
    return {target, Modules(target), symbols, silent};
  }

  uint32_t id_of(const std::string& name) const {
    return std::ranges::find(classes, name, &Class::name)->id;
  }

  // Nothing may be wrong, and with `all_named` nothing may be missing.
  void check(const Catalog& catalog, bool all_named) const {
    REQUIRE(classes.size() == 19);
    CHECK(catalog.is_complete() == all_named);
    for (const Class& each : classes) {
      CAPTURE(each.name);
      const TypeFacts* facts = catalog.find(each.id);
      REQUIRE(facts != nullptr);
      CHECK(facts->instance_bytes == each.bytes);
      if (all_named || !facts->name.empty()) CHECK(facts->name == each.name);
    }
    CHECK(catalog.find(id_of("Circle"))->pointer_free);
    CHECK(!catalog.find(id_of("Square"))->pointer_free);
  }

  void check_globals(const Catalog& catalog) const {
    REQUIRE(globals.size() == 2);
    for (const auto& [address, name] : globals) CHECK(catalog.global_at(Address(address)) == name);
  }

  Process program;
  std::vector<Class> classes;
  std::vector<std::pair<uint64_t, std::string>> globals;
};

void print_share(const CrystalBuild& build, const Catalog& catalog,
                 std::chrono::duration<double, std::milli> time) {
  int allocated = 0;
  int named = 0;
  int placed = 0;
  for (uint32_t id = 0; id < kMostIds; ++id) {
    const TypeFacts* facts = catalog.find(id);
    if (facts == nullptr || facts->instance_bytes == 0) continue;
    ++allocated;
    if (!facts->name.empty()) ++named;
    if (facts->name.empty() && !facts->constructor.empty()) ++placed;
  }
  MESSAGE(build.name(), ": ", allocated, " allocated, ", named, " named, ", placed, " by line, ",
          time.count(), " ms");
}

TEST_CASE("the catalog has the ids, sizes and names that the compiler gave") {
  const bool is_soak = rounds("BIOPSY_SOAK_CATALOGS", 0) != 0;
  const Words usual{"1.6-default", "1.6-stripped", "1.14-default", "1.21-debug"};
  for (const CrystalBuild& build : crystal_builds()) {
    if (!is_soak && std::ranges::count(usual, build.name()) == 0) continue;
    CAPTURE(build.name());
    const Described described(build);
    const auto start = std::chrono::steady_clock::now();
    const Catalog catalog = described.catalog();
    if (is_soak) print_share(build, catalog, std::chrono::steady_clock::now() - start);
    described.check(catalog, build.version == "1.21" || !build.kind.starts_with("release"));
    if (build.kind != "release-stripped") described.check_globals(catalog);
  }
}

TEST_CASE("the catalog of a release build tells what it can, and --symbols the rest") {
  const auto release = crystal_build("1.14-release");
  if (!release) return;
  const std::string plain = crystal_build("1.14-default")->of("classes").program();
  const Described described(*release);
  const Catalog catalog = described.catalog();
  described.check(catalog, false);
  described.check_globals(catalog);
  for (const char* name : {"Array(String)", "Hash(String, User)"}) {
    CHECK(catalog.label(described.id_of(name)) == name);
  }
  const uint32_t user = described.id_of("User");
  CHECK(catalog.label(user) == "User (type " + std::to_string(user) + ")");
  CHECK(catalog.find(user)->constructor == "classes.cr:9");
  CHECK(catalog.find(described.id_of("Deque(User)"))->generic == "Deque");

  // Every name, those of the standard library too, against the build that has them all.
  const Catalog whole = Described(*crystal_build("1.14-default")).catalog();
  size_t named = 0;
  for (uint32_t id = 0; id < kMostIds; ++id) {
    const TypeFacts* facts = catalog.find(id);
    if (facts != nullptr && !facts->written_as.empty()) {
      CHECK_MESSAGE(whole.label(id).ends_with(facts->written_as), whole.label(id), " ",
                    facts->written_as);
    }
    if (facts == nullptr || facts->name.empty()) continue;
    CHECK(facts->name == whole.label(id));
    ++named;
  }
  CHECK(named >= 25);
  described.check(described.catalog(plain), true);

  const Described stripped(*crystal_build("1.14-release-stripped"));
  stripped.check(stripped.catalog(), false);
  stripped.check(stripped.catalog(plain), true);
  stripped.check_globals(stripped.catalog(release->of("classes").program()));

  const std::string other_source = crystal_build("1.14-default")->program();
  const std::string other_compiler = crystal_build("1.6-default")->of("classes").program();
  for (const Described* running : {&described, &stripped}) {
    for (const std::string& wrong : {other_source, other_compiler, build_path("biopsy")}) {
      CAPTURE(wrong);
      CHECK_THROWS_WITH(running->catalog(wrong),
                        doctest::Contains("is not a build of the program that runs"));
    }
  }
  CHECK_THROWS_WITH(described.catalog(crystal_source("classes")),
                    doctest::Contains("is not an executable"));
}

TEST_CASE("the catalog of a debug build has fields") {
  const auto build = crystal_build("1.21-debug");
  if (!build) return;
  const Described described(*build);
  const Catalog catalog = described.catalog();
  using Kind = TypeFacts::Field::Kind;
  const auto has = [&](const char* type, const char* name, Kind kind) {
    const auto& fields = catalog.find(described.id_of(type))->fields;
    const auto field = std::ranges::find(fields, name, &TypeFacts::Field::name);
    REQUIRE(field != fields.end());
    CHECK(field->kind == kind);
    return field->offset;
  };
  CHECK(has("Square", "@side", Kind::kValue) == 8);
  CHECK(has("Square", "@corner.@label", Kind::kReference) == 24);
  CHECK(has("Array(User)", "@buffer", Kind::kPointer) == 16);
  has("Shop::Order", "@note", Kind::kMixed);
  has("Fiber", "@proc.@closure_data", Kind::kPointer);
}

TEST_CASE("the catalog spells names as the source does") {
  CHECK(crystal::spell_type("Hash(/app/a.cr::Key, Shape+)") == "Hash(Key, Shape)");
  CHECK(crystal::spell_global("Shop::Log::pipe.1") == "Shop::Log.@@pipe");
  CHECK(crystal::spell_global("Config::ALL") == "Config::ALL");
  CHECK(crystal::spell_global("GC_arrays") == "GC_arrays");
}

}  // namespace
}  // namespace biopsy::test
