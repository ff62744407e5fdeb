#include "scene.h"

namespace biopsy::test {
namespace {

Words with_scene(Words ruby, int parked_fibers) {
  ruby.insert(ruby.end(), {stuck_source(), std::to_string(parked_fibers)});
  return ruby;
}

// Before 3.4, Ruby's own labels leave the class out.
std::string without_class(const std::string& label) {
  const size_t mark = label.find_last_of("#.");
  if (mark == std::string::npos) return label;
  return label.substr(0, label.rfind(' ') + 1) + label.substr(mark + 1);
}

}  // namespace

std::string evaluate(const Runtime& ruby, const std::string& expression) {
  return run({ruby.executable, "-e", "print(" + expression + ")"}).out;
}

std::string copy_library(const Runtime& ruby, const Scratch& scratch) {
  const std::string original =
      evaluate(ruby, R"(File.read("/proc/self/maps")[%r{/\S*libruby\S*}])");
  return scratch.write("libruby.so", read_file(original));
}

Words with_library(const Runtime& ruby, const std::string& library) {
  return {"env", "LD_PRELOAD=" + library, "RUBYLIB=" + evaluate(ruby, "$:.join(':')"),
          ruby.executable, "--disable-gems"};
}

Words with_small_core(const Runtime& ruby) {
  return {"env", "MALLOC_ARENA_MAX=1", "RUBY_THREAD_VM_STACK_SIZE=65536",
          "RUBY_THREAD_MACHINE_STACK_SIZE=262144", ruby.executable};
}

Scene::Scene(Words ruby, int parked_fibers)
    : Process(with_scene(std::move(ruby), parked_fibers)), own_(Json::parse(wait_for("ready "))) {}

Json Scene::fibers(const Words& options) const {
  Words words{"fibers", "-p", pid_text()};
  words.insert(words.end(), options.begin(), options.end());
  return biopsy_json(words);
}

void Scene::check_stacks(const Json& listing) const {
  const bool has_classes =
      contains(own_["scene"].where("name", "held")["frames"][0]["label"].text(), "#");
  for (const Json& expected : own_["scene"].items()) {
    INFO(expected["name"].text());
    const Json& stack = listing["fibers"].where("id", expected["id"].text())["stack"];
    if (expected["frames"].is_null()) continue;  // 2.7 has no Fiber#backtrace
    REQUIRE(stack.items().size() == expected["frames"].items().size());
    for (size_t level = 0; level < stack.items().size(); ++level) {
      const Json& frame = expected["frames"][level];
      const std::string& label = stack[level]["function"].text();
      CHECK((has_classes ? label : without_class(label)) == frame["label"].text());
      CHECK(stack[level]["file"].text() == frame["file"].text());
      CHECK(stack[level]["line"].integer() == frame["line"].integer());
    }
  }
}

}  // namespace biopsy::test
