#include "support/programs/traced.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

Words words_of(const std::string& program, const Words& arguments, const Words& settings) {
  Words words{"env"};
  words.insert(words.end(), settings.begin(), settings.end());
  words.push_back(program);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

uint64_t symbol_in(const std::string& table, const std::string& name) {
  for (const std::string_view line : split(table, '\n')) {
    if (line.ends_with(" " + name)) return std::stoull(std::string(line), nullptr, 16);
  }
  throw std::runtime_error("no symbol " + name);
}

}  // namespace

Traced::Traced(const std::string& program, const Words& arguments, const Words& settings,
               const std::string& unstripped)
    : process_(words_of(program, arguments, settings)) {
  process_.wait_for("ready");
  process_.send("echo\n");
  process_.wait_for("echo");
  const uint64_t base = std::stoull(read_file(fmt::format("/proc/{}/maps", pid())), nullptr, 16);
  const std::string table = test::run({"nm", unstripped.empty() ? program : unstripped}).out;
  sections_ = base + symbol_in(table, "Crystal::Tracing::sections");
  handle_ = base + symbol_in(table, "Crystal::Tracing::handle");
  first_state_ = state();
}

Words Traced::command(Words words) const {
  words.insert(words.begin(), "tracing");
  words.insert(words.end(), {"-p", process_.pid_text(), "--max-pause", "5s"});
  return words;
}

Outcome Traced::run(Words words) const {
  return biopsy(command(std::move(words)));
}

Json Traced::json(Words words) const {
  return biopsy_json(command(std::move(words)));
}

uint32_t Traced::word_at(uint64_t address) const {
  const Descriptor memory(open(fmt::format("/proc/{}/mem", pid()).c_str(), O_RDONLY | O_CLOEXEC));
  uint32_t word = 0;
  if (pread(memory.number(), &word, sizeof word, static_cast<off_t>(address)) != sizeof word) {
    throw std::runtime_error("the traced program has gone");
  }
  return word;
}

std::string Traced::state() const {
  std::set<std::string> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid()))) {
    std::error_code closed;
    descriptors.insert(entry.path().filename().string() + " " +
                       std::filesystem::read_symlink(entry, closed).string());
  }
  return fmt::format("sections {}, handle {}, {}", sections(), word_at(handle_) & INT32_MAX,
                     join({descriptors.begin(), descriptors.end()}, ", "));
}

void Traced::wait_until_restored() const {
  wait_until("the process is as it was", [&] { return state() == first_state_; });
  wait_until("its relay has gone", [&] { return relays().empty(); });
}

std::vector<int> Traced::relays() const {
  const std::string words = join({"biopsy-relay", process_.pid_text(), ""}, std::string(1, '\0'));
  std::vector<int> pids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    if (read_whole_file(entry.path() / "cmdline") != words) continue;
    pids.push_back(std::stoi(entry.path().filename()));
  }
  return pids;
}

void Traced::wait_for_turns(int count) {
  const auto turns = [&] {
    process_.send("count\n");
    return std::stoll(process_.read_line());
  };
  const auto goal = turns() + count;
  wait_until("the program has worked on", [&] { return turns() >= goal; });
}

std::vector<CrystalBuild> tracing_builds() {
  Words names{"1.14-tracing", "1.21-tracing-release"};
  if (std::getenv("BIOPSY_SOAK_BUILDS") != nullptr) {
    names.insert(names.end(), {"1.14-tracing-release", "1.21-tracing"});
  }
  std::vector<CrystalBuild> builds;
  for (const std::string& name : names) {
    if (const auto build = crystal_build(name)) builds.push_back(build->of("shares"));
  }
  return builds;
}

}  // namespace biopsy::test
