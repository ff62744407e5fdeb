#include "support/environment.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/io/descriptor.h"
#include "base/text.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

bool skipped = false;

void announce_skip(const std::string& reason) {
  skipped = true;
  std::printf("SKIPPED: %s\n", reason.c_str());
}

std::string runtimes_folder() {
  const char* folder = std::getenv("BIOPSY_RUNTIMES");
  return folder != nullptr ? folder : "/opt/biopsy-runtimes";
}

}  // namespace

std::string build_path(const std::string& relative) {
  return fs::read_symlink("/proc/self/exe").parent_path() / relative;
}

std::string source_path(const std::string& relative) {
  return read_file(build_path("source-folder")) + "/" + relative;
}

std::optional<std::string> shared_file(const std::string& relative) {
  const std::string folder = source_path("../shared/");
  if (fs::exists(folder)) return folder + relative;
  announce_skip("no folder of outside test files for " + relative);
  return std::nullopt;
}

void skip(const std::string& reason) {
  if (std::getenv("BIOPSY_REQUIRE_ALL") != nullptr) FAIL_CHECK(reason);
  announce_skip(reason);
}

bool anything_was_skipped() {
  return skipped;
}

bool tests_only_the_ends() {
  return std::getenv("BIOPSY_ONLY_ENDS") != nullptr;
}

std::optional<std::string> installed(const std::string& relative) {
  const std::string path = runtimes_folder() + "/" + relative;
  if (fs::exists(path)) return path;
  skip(relative + " is not installed; scripts/get-runtimes installs it");
  return std::nullopt;
}

std::vector<Runtime> other_rubies() {
  std::vector<Runtime> found;
  if (const auto path = installed("ruby-debian-13/bin/ruby"))
    found.push_back({"3.3-debian", *path});
  if (const auto path = installed("musl/ruby/bin/ruby")) found.push_back({"3.3-musl", *path});
  const char* more = std::getenv("BIOPSY_MORE_RUBIES");
  for (const std::string_view entry : split(more != nullptr ? more : "", ' ')) {
    const auto parts = split(entry, '=');
    if (parts.size() == 2) found.push_back({std::string(parts[0]), std::string(parts[1])});
  }
  return found;
}

std::vector<Runtime> rubies() {
  std::vector<Runtime> found{{"debian", "/usr/bin/ruby"}};
  if (!tests_only_the_ends()) std::ranges::copy(other_rubies(), std::back_inserter(found));
  for (const std::string version : {"2.7", "3.2", "3.3", "3.4", "4.0"}) {
    if (tests_only_the_ends() && version.starts_with('3')) continue;
    if (const auto path = installed("ruby-" + version + "/bin/ruby")) {
      found.push_back({version, *path});
    }
  }
  return found;
}

std::vector<Runtime> crystals() {
  std::vector<Runtime> found{{"1.6", "/usr/bin/crystal"}};
  for (const std::string version : {"1.14", "1.21"}) {
    if (const auto path = installed("crystal-" + version + "/bin/crystal")) {
      found.push_back({version, *path});
    }
  }
  return found;
}

Scratch::Scratch() : folder_(fs::temp_directory_path() / "biopsy-test-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder_))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const std::string& path) {
  auto content = read_whole_file(path);
  if (!content) throw std::runtime_error("cannot read " + path);
  return std::move(*content);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  if (!contains(text, from)) throw std::runtime_error("there is no " + from + " to replace");
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

int line_of(const std::string& path, const std::string& marker) {
  const std::string source = read_file(path);
  const size_t at = source.find(marker);
  if (at == std::string::npos || at != source.rfind(marker)) {
    throw std::runtime_error(path + " must hold \"" + marker + "\" exactly once");
  }
  return 1 + static_cast<int>(std::count(source.data(), source.data() + at, '\n'));
}

}  // namespace biopsy::test
