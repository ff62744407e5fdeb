#include "support/programs/crystal_programs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

// Makes `path` unless it is there, by a command that writes PATH.draft. Whoever names the same
// `lock_path` waits, since the compiler's own cache is not safe to share.
std::string make_once(const std::string& path, const std::string& lock_path, const Words& command) {
  if (access(path.c_str(), F_OK) == 0) return path;
  const Descriptor lock(open(lock_path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
  if (flock(lock.number(), LOCK_EX) != 0) throw std::runtime_error("cannot lock " + lock_path);
  if (access(path.c_str(), F_OK) == 0) return path;

  const Outcome made = run(command);
  if (made.exit_code != 0 || std::rename((path + ".draft").c_str(), path.c_str()) != 0) {
    throw std::runtime_error("cannot make " + path + ":\n" + made.out + made.err);
  }
  return path;
}

std::string original_source(const std::string& name) {
  return source_path("tests/programs/" + name + ".cr");
}

// One for each content of the source.
std::string shared_folder(const std::string& name) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  std::string root = home != nullptr ? std::string(home) + "/.cache" : build_path("cache");
  if (cache != nullptr) root = cache;
  const std::string sum = run({"cksum", original_source(name)}).out;
  std::string folder = root + "/biopsy-tests/" + name + "-" + sum.substr(0, sum.find(' '));
  if (access(folder.c_str(), F_OK) != 0) run({"mkdir", "-p", folder});
  return folder;
}

std::vector<CrystalBuild> installed_builds() {
  std::vector<CrystalBuild> builds;
  for (const Runtime& crystal : crystals()) {
    for (const char* kind :
         {"default", "stripped", "release", "release-stripped", "debug", "static", "mt"}) {
      builds.push_back({crystal.version, kind, crystal.executable});
    }
    if (crystal.version == "1.21" && installed("musl/link")) {
      builds.push_back({crystal.version, "musl", crystal.executable});
    }
  }
  return builds;
}

}  // namespace

std::string crystal_source(const std::string& name) {
  const std::string copy = shared_folder(name) + "/" + name + ".cr";
  return make_once(copy, copy + ".lock", {"cp", original_source(name), copy + ".draft"});
}

std::string crystal_program(const std::string& name, const Words& flags) {
  const std::string source = crystal_source(name);
  const std::string folder = shared_folder(name);
  const std::string program =
      fmt::format("{}/{}-{:x}", folder, name, std::hash<std::string>()(join(flags, " ")));
  Words words{"env",
              "CRYSTAL_CACHE_DIR=" + folder + "/cache",
              "crystal",
              "build",
              source,
              "-o",
              program + ".draft"};
  words.insert(words.end(), flags.begin(), flags.end());
  return make_once(program, folder + "/lock", words);
}

std::string CrystalBuild::source() const {
  return crystal_source(source_name);
}

std::string CrystalBuild::unstripped() const {
  const std::string base = kind == "stripped" ? "default" : kind.substr(0, kind.find("-stripped"));
  const std::string folder = shared_folder(source_name);
  const std::string path = fmt::format("{}/{}-{}", folder, version, base);
  Words words{"env",          fmt::format("CRYSTAL_CACHE_DIR={}/cache-{}", folder, version),
              compiler,       "build",
              source(),       "-o",
              path + ".draft"};
  for (const std::string_view part : split(base, '-')) {
    if (part == "mt") {
      words.emplace_back("-Dpreview_mt");
    } else if (part == "musl") {
      // The compiler writes an object file, which is then linked against musl.
      const std::string script = fmt::format(
          R"sh("$@" --cross-compile --static --target "$(uname -m)-linux-musl" && mv "$0" "$0.o" && {} "$0" "$0.o")sh",
          installed("musl/link").value_or(""));
      words = Words{"sh", "-c", script, path + ".draft"} + words;
    } else if (part == "libevent" || part == "io_uring") {
      words.push_back(fmt::format("-Devloop={}", part));
    } else if (part != "default") {
      words.push_back(
          fmt::format("{}{}", part == "tracing" || part == "without_mt" ? "-D" : "--", part));
    }
  }
  return make_once(path, fmt::format("{}/{}.lock", folder, version), words);
}

std::string CrystalBuild::program() const {
  if (!is_stripped()) return unstripped();
  const std::string path = shared_folder(source_name) + "/" + name();
  return make_once(path, path + ".lock", {"strip", "-o", path + ".draft", unstripped()});
}

std::vector<CrystalBuild> crystal_builds() {
  std::vector<CrystalBuild> builds = installed_builds();
  if (tests_only_the_ends()) {
    std::erase_if(builds, [](const CrystalBuild& build) { return build.version == "1.14"; });
  }
  if (const char* wanted = std::getenv("BIOPSY_CRYSTAL_BUILDS")) {
    const std::vector<std::string_view> names = split(wanted, ' ');
    std::erase_if(builds, [&](const CrystalBuild& build) {
      return std::find(names.begin(), names.end(), build.name()) == names.end();
    });
    skip("BIOPSY_CRYSTAL_BUILDS leaves some builds out");
  }
  return builds;
}

std::optional<CrystalBuild> crystal_build(const std::string& wanted) {
  const char* version = std::getenv("BIOPSY_CRYSTAL_VERSION");
  const std::string name = version != nullptr ? version + wanted.substr(wanted.find('-')) : wanted;
  for (const CrystalBuild& build : installed_builds()) {
    if (build.name() == name) return build;
    for (const char* kind : {"tracing", "tracing-release", "tracing-mt"}) {
      const CrystalBuild tracing{build.version, kind, build.compiler};
      if (build.version != "1.6" && tracing.name() == name) return tracing;
    }
  }
  return std::nullopt;
}

}  // namespace biopsy::test
