#include "support/programs/ruby_holder.h"

#include <doctest/doctest.h>

#include <csignal>
#include <filesystem>

#include "base/numbers.h"
#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

size_t count_entries(int pid, const std::string& folder) {
  const fs::directory_iterator entries("/proc/" + std::to_string(pid) + "/" + folder);
  return std::distance(begin(entries), end(entries));
}

}  // namespace

RubyHolder::RubyHolder(const std::string& state, const Words& ruby)
    : Process(ruby + Words{source_path("tests/programs/holder.rb"), state}),
      threads_vary_(state == "thread-churn") {
  wait_for("ready");
  threads_ = count_entries(pid(), "task");
  descriptors_ = count_entries(pid(), "fd");
}

void RubyHolder::check_undisturbed() {
  CHECK(children_of(pid()).empty());
  CHECK(status_of(pid(), "TracerPid") == "0");
  CHECK(count_entries(pid(), "fd") == descriptors_);
  if (!threads_vary_) CHECK(count_entries(pid(), "task") == threads_);
  kill(pid(), SIGUSR1);
  CHECK(read_line() == "noticed: []");
}

void RubyHolder::await_first_threads() const {
  wait_until("a thread ends",
             [&] { return threads_vary_ || count_entries(pid(), "task") == threads_; });
}

void check_holdings(const Json& summary) {
  const Json& live = summary["by_type"];
  CHECK(live.where("type", "Held")["objects"].integer() == 1234);
  CHECK(live.where("type", "HeldByThread")["objects"].integer() == 78);
  CHECK(live.where("type", "HeldByFiber")["objects"].integer() == 56);
  CHECK(summary["skipped_lines"].integer() == 0);
}

std::vector<int> children_of(int pid) {
  std::vector<int> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto other =
        static_cast<int>(parse_unsigned(entry.path().filename().string()).value_or(0));
    if (other != 0 && status_of(other, "PPid") == std::to_string(pid)) children.push_back(other);
  }
  return children;
}

std::string status_of(int pid, const std::string& key) {
  const std::string status =
      read_whole_file("/proc/" + std::to_string(pid) + "/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(key + ":")) return std::string(trim(line.substr(key.size() + 1)));
  }
  return "";
}

}  // namespace biopsy::test
