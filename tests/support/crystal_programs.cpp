#include "support/crystal_programs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {

std::string crystal_source(const std::string& name) {
  return source_path("tests/programs/" + name + ".cr");
}

std::string crystal_program(const std::string& name, const Words& flags) {
  const std::string source = crystal_source(name);
  const std::string folder = build_path("crystal-programs");
  const size_t key = std::hash<std::string>()(source + read_file(source) + join(flags, " "));
  std::string program = fmt::format("{}/{}-{:x}", folder, name, key);
  if (access(program.c_str(), X_OK) == 0) return program;

  // One lock for all programs, since the compiler's own cache is not safe to share.
  mkdir(folder.c_str(), 0755);
  const Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.number(), LOCK_EX) != 0) throw std::runtime_error("cannot lock " + folder);
  if (access(program.c_str(), X_OK) == 0) return program;

  const std::string draft = program + ".draft";
  Words words{"env", "CRYSTAL_CACHE_DIR=" + folder + "/cache", "crystal", "build", source, "-o",
              draft};
  words.insert(words.end(), flags.begin(), flags.end());
  const Outcome built = run(words);
  if (built.exit_code != 0 || std::rename(draft.c_str(), program.c_str()) != 0) {
    throw std::runtime_error("cannot build " + source + ":\n" + built.out + built.err);
  }
  return program;
}

}  // namespace biopsy::test
