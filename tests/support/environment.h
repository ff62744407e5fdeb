#pragma once

#include <optional>
#include <ostream>  // doctest prints strings with it
#include <string>
#include <vector>

namespace biopsy::test {

std::string build_path(const std::string& relative);
std::string source_path(const std::string& relative);

// A file of the folder of outside test files, beside the checkout. Nothing, after a visible skip,
// if that folder is absent.
std::optional<std::string> shared_file(const std::string& relative);

// Says that part of a test did not run. Where BIOPSY_REQUIRE_ALL is set, as in CI, that fails it.
void skip(const std::string& reason);
bool anything_was_skipped();

struct Runtime {
  std::string version;  // "3.4", "3.3-musl", or "debian"
  std::string executable;
};

// BIOPSY_ONLY_ENDS leaves out the versions between the oldest and the newest, but for Debian's.
bool tests_only_the_ends();

// Debian's own, then each supported version that is installed; a missing one is a skip().
std::vector<Runtime> rubies();
std::vector<Runtime> crystals();

// Those of rubies() that are built in another way than usual, even with BIOPSY_ONLY_ENDS.
// BIOPSY_MORE_RUBIES="3.0=/path/bin/ruby …" adds any that no package has.
std::vector<Runtime> other_rubies();

// Of a file that scripts/get-runtimes installs. Nothing, after a skip(), if it is missing.
std::optional<std::string> installed(const std::string& relative);

// A fresh folder that is removed with everything in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name = "") const { return folder_ + "/" + name; }
  std::string write(const std::string& name, const std::string& content) const;
  std::vector<std::string> names() const;

 private:
  std::string folder_;
};

std::string read_file(const std::string& path);

// The number of the one line of a source file that holds `marker`.
int line_of(const std::string& path, const std::string& marker);

// With every `from` made `to`; throws if there is none.
std::string replaced(std::string text, const std::string& from, const std::string& to);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace biopsy::test

// Shows the whole text when it fails.
#define CHECK_CONTAINS(text, part)                                       \
  do {                                                                   \
    const std::string whole_text = (text);                               \
    CHECK_MESSAGE(biopsy::test::contains(whole_text, part), whole_text); \
  } while (false)
