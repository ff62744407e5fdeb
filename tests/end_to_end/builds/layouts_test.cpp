#include <filesystem>
#include <functional>

#include "commands.h"
#include "ruby/vm/layout.h"

namespace biopsy::test {
namespace {

using ruby::Layout;

// Copies of the executable in which a series has another layout.
class Misled {
 public:
  explicit Misled(const std::string& ruby)
      : rows_(ruby::known_layouts(output_of({ruby, "-e", "print RUBY_VERSION[0, 3]"}))) {}

  const Layout& row() const { return rows_.at(0); }

  void change(const std::function<void(Layout&)>& change) const {
    std::string program = original_;
    for (const Layout& row : rows_) {
      Layout changed = row;
      change(changed);
      program = replaced(std::move(program), bytes_of(row), bytes_of(changed));
    }
    std::filesystem::remove(scratch_.path("biopsy"));
    std::filesystem::permissions(scratch_.write("biopsy", program),
                                 std::filesystem::perms::owner_all);
  }

  // Nothing if it refuses.
  std::optional<Json> ask(const Waiting& program, const Words& command) const {
    const Outcome outcome =
        run(Words{scratch_.path("biopsy")} + command + Words{"--json", "-p", program.pid_text()});
    if (outcome.exit_code == 0) return Json::parse(outcome.out);
    check_refused(outcome, "laid out in an unknown way");
    return std::nullopt;
  }

 private:
  static std::string bytes_of(const Layout& layout) {
    return {reinterpret_cast<const char*>(&layout), sizeof layout};
  }

  std::vector<Layout> rows_;
  std::string original_ = read_file(build_path("biopsy"));
  Scratch scratch_;
};

// It may lack a name, an owner's name or a line, but has no other one.
bool is_part_of(const Json& frame, const Json& right) {
  std::string name = text_or(right["function"]);
  const size_t owner = name.rfind(' ') + 1;
  const size_t method = name.find_last_of("#.") + 1;
  const std::string found = text_or(frame["function"]);
  const bool is_named = found.empty() || found == name ||
                        (method > owner && found == name.erase(owner, method - owner));
  return is_named && (frame["file"].is_null() || frame["file"].text() == right["file"].text()) &&
         (frame["line"].is_null() || frame["line"].integer() == right["line"].integer());
}

void check_fiber(const Json& fiber, const Json& right, bool has_note) {
  const std::string wait = wait_in_words(fiber);
  INFO(text_or(right["name"]), ": ", wait, ", and not ", wait_in_words(right));
  const bool admits_loss = has_note || !fiber["error"].is_null();
  CHECK((text_or(fiber["name"]) == text_or(right["name"]) ||
         (admits_loss && fiber["name"].is_null())));
  CHECK((text_or(fiber["stuck"]) == text_or(right["stuck"]) ||
         (admits_loss && fiber["stuck"].is_null())));
  CHECK((fiber["spawned_at"].is_null() || is_part_of(fiber["spawned_at"], right["spawned_at"])));

  // A detail may be cut short, and the time left of a sleep runs.
  const std::string known =
      wait.substr(0, wait.find(has_note || wait.starts_with("sleep") ? ' ' : ','));
  CHECK((wait.empty() || wait.starts_with("other") || wait_in_words(right).starts_with(known)));
  if (wait.starts_with("queue") && contains(wait, " of ")) CHECK(wait == wait_in_words(right));

  if (!fiber["error"].is_null()) return;
  REQUIRE(fiber["stack"].items().size() == right["stack"].items().size());
  for (size_t level = 0; level < right["stack"].items().size(); ++level) {
    INFO(level, " ", text_or(fiber["stack"][level]["function"]));
    CHECK(is_part_of(fiber["stack"][level], right["stack"][level]));
  }
}

void check_listing(const Json& listing, const Json& right) {
  const bool has_note = !listing["notes"].items().empty();
  CHECK((has_note || listing["fibers"].items().size() == right["fibers"].items().size()));
  for (const Json& fiber : listing["fibers"].items()) {
    const Json* same = right["fibers"].find("id", fiber["id"].text());
    CHECK(same != nullptr);
    if (same != nullptr) check_fiber(fiber, *same, has_note);
  }
}

TEST_CASE("with any one field of Ruby's layout wrong, an answer is right or says what it lacks") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version.size() != 3 && ruby.version != "debian") continue;  // the rows are the same
    if (tests_only_the_ends() && ruby.version != "4.0") continue;
    const Waiting still(Words{ruby.executable} + waits_rb());
    const Waiting busy(Words{ruby.executable} + waits_rb("busy"));
    const Json right = still.ask({"fibers", "--no-copy"});
    check_ruby_waits(right, still);
    const Misled misled(ruby.executable);
    for (const ruby::LayoutField& field : ruby::layout_fields()) {
      for (const int32_t error : {8, -8}) {
        if (misled.row().*field.member == ruby::kAbsent || (error < 0 && tests_only_the_ends()))
          continue;
        INFO(ruby.version, ": ", field.name, " by ", error);
        misled.change([&](Layout& layout) { layout.*field.member += error; });
        const auto listing = misled.ask(still, {"fibers", "--no-copy"});
        if (!listing) continue;
        check_listing(*listing, right);
        const auto profile = misled.ask(busy, {"profile", "-d", "80ms", "--rate", "500"});
        if (!profile || !(*profile)["notes"].items().empty()) continue;
        for (const Json& row : (*profile)["functions"].items()) {
          const std::string name = row["function"].text();
          const bool is_right = std::string("Shop::Till#count").ends_with(name);
          CHECK_MESSAGE((row["self"].number() == 0 || is_right || contains(name, "too brief")),
                        name);
        }
      }
    }
  }
}

// As if the table were from a C library with larger locks, and a larger jmp_buf.
TEST_CASE("what a build can move is found where it is") {
  const Waiting program(Words{"/usr/bin/ruby"} + waits_rb());
  const Misled misled("/usr/bin/ruby");
  misled.change([](Layout& at) {
    at.ractor_node += 24;
    at.ractor_threads += 8;
    at.ractor_gvl_owner += 8;
    at.ractor_ready_queue += 16;
    for (int32_t* field : {&at.thread_locking_mutex, &at.thread_proc, &at.thread_root_fiber,
                           &at.thread_scheduler, &at.thread_name}) {
      *field += 8;
    }
    for (int32_t* field : {&at.fiber_proc, &at.fiber_resumer, &at.fiber_status}) *field -= 160;
  });
  const auto listing = misled.ask(program, {"fibers"});
  CHECK(listing);
  if (listing) check_ruby_waits(*listing, program);
}

}  // namespace
}  // namespace biopsy::test
