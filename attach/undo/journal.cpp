#include "attach/undo/journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/undo/private_folder.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::guardian {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kFormat = "biopsy-journal 1";

// The guardian of a run that was just killed may need a moment to let go.
constexpr Duration kPatience = 2s;

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const auto byte = parse_unsigned(text.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

std::optional<Change> parse_change(std::string_view line) {
  const auto words = split(line, ' ');
  if (words.size() != 3) return std::nullopt;
  const auto address = parse_address(words[0]);
  const auto wanted = from_hex(words[1]);
  const auto original = from_hex(words[2]);
  if (!address || !wanted || !original || wanted->size() != original->size()) return std::nullopt;
  return Change{.address = *address, .wanted = *wanted, .original = *original};
}

}  // namespace

Journal::Journal(int pid, ChangeKind kind)
    : pid_(pid),
      locks_(pid),
      memory_(proc::open_memory(pid)),
      identity_(proc::identify_program(pid)),
      folder_(open_private_folder()),
      name_(fmt::format("{}-{}-{}", pid, proc::start_time(pid), static_cast<int>(kind))) {
  if (!memory_ || identity_.empty()) throw explain_refusal(pid);
  take_lock(kind);
  remove_files_of_the_dead(folder_);
  load();
}

void Journal::take_lock(ChangeKind kind) const {
  for (const auto end = Clock::now() + kPatience; !locks_.try_lock(static_cast<uint8_t>(kind));
       usleep(5'000)) {
    if (Clock::now() < end) continue;
    throw Error(fmt::format("another biopsy is already doing this to process {}.", pid_),
                "Wait until it has finished, or end it.");
  }
}

void Journal::load() {
  const std::string text = read_whole_file(path_of(folder_) + name_).value_or("");
  const auto lines = split(text, '\n');
  if (lines.empty() || lines.front() != fmt::format("{} {}", kFormat, identity_)) return;
  for (const std::string_view line : lines) {
    if (const auto change = parse_change(line)) changes_.push_back(*change);
  }
}

std::vector<Change> Journal::changes() const {
  return proc::identify_program(pid_) == identity_ ? changes_ : std::vector<Change>();
}

void Journal::record(const std::vector<Change>& changes) {
  changes_.insert(changes_.end(), changes.begin(), changes.end());
  std::string text = fmt::format("{} {}\n", kFormat, identity_);
  for (const Change& change : changes_) {
    text += fmt::format("{} {} {}\n", to_string(change.address), to_hex(change.wanted),
                        to_hex(change.original));
  }
  replace_private_file(path_of(folder_) + name_, text);
}

void Journal::forget() {
  changes_.clear();
  unlinkat(folder_.number(), name_.c_str(), 0);
}

void Journal::write(Address address, std::string_view bytes) const {
  if (!proc::write_memory(memory_, address, bytes)) {
    throw Error(
        fmt::format("the memory of process {} at {} cannot be written.", pid_, to_string(address)));
  }
}

Journal::Outcome Journal::apply(const std::vector<Change>& changes, Duration limit) {
  record(changes);
  StoppedProcess stopped(pid_, limit);
  const bool applied = apply_changes(changes, stopped.threads(), stopped.tracees().front(),
                                     std::bind_front(&Journal::write, this));
  return {applied, stopped.release()};
}

Duration Journal::undo(Duration limit) {
  Duration pause{};
  try {
    if (!changes().empty()) {
      StoppedProcess stopped(pid_, limit);
      undo_changes(changes_, stopped.tracees().front(), std::bind_front(&Journal::write, this));
      pause = stopped.release();
    }
  } catch (const std::exception&) {
    if (!changes().empty()) throw;
  }
  forget();
  return pause;
}

}  // namespace biopsy::guardian
