#include "attach/undo/journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/targets/refusal.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::guardian {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kFormat = "biopsy-journal 1";

// The guardian of a run that was just killed may need a moment to let go.
constexpr Duration kPatience = 2s;

std::optional<Change> parse_change(std::string_view line) {
  const auto words = split(line, ' ');
  if (words.size() != 3) return std::nullopt;
  const auto address = parse_address(words[0]);
  const auto wanted = decode_hex(words[1]);
  const auto original = decode_hex(words[2]);
  if (!address || !wanted || !original || wanted->size() != original->size()) return std::nullopt;
  return Change{.address = *address, .wanted = *wanted, .original = *original};
}

}  // namespace

Journal::Journal(int pid, ChangeKind kind)
    : store_(pid), file_{std::to_string(static_cast<int>(kind)), kFormat} {
  if (!store_.is_same_program()) throw explain_refusal(pid);
  take_lock(kind);
  const std::string text = store_.load(file_).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (const auto change = parse_change(line)) changes_.push_back(*change);
  }
}

void Journal::take_lock(ChangeKind kind) const {
  for (const auto end = Clock::now() + kPatience;
       !store_.locks().try_lock(static_cast<uint8_t>(kind)); usleep(5'000)) {
    if (Clock::now() < end) continue;
    throw Error(fmt::format("another biopsy is already doing this to process {}.", pid()),
                "Wait until it has finished, or end it.");
  }
}

std::vector<Change> Journal::changes() const {
  return store_.is_same_program() ? changes_ : std::vector<Change>();
}

void Journal::record(const std::vector<Change>& changes) {
  changes_.insert(changes_.end(), changes.begin(), changes.end());
  std::string text;
  for (const Change& change : changes_) {
    text += fmt::format("{} {} {}\n", to_string(change.address), encode_hex(change.wanted),
                        encode_hex(change.original));
  }
  store_.save(file_, text);
}

void Journal::forget() {
  changes_.clear();
  store_.erase(file_);
}

Journal::Outcome Journal::apply(const std::vector<Change>& changes, Duration limit) {
  record(changes);
  StoppedProcess stopped(pid(), limit);
  const bool applied = apply_changes(changes, stopped.threads(), stopped.tracees().front(),
                                     std::bind_front(&UndoStore::write, &store_));
  return {applied, stopped.release()};
}

Duration Journal::undo(Duration limit) {
  Duration pause{};
  try {
    if (!changes().empty()) {
      StoppedProcess stopped(pid(), limit);
      undo_changes(changes_, stopped.tracees().front(),
                   std::bind_front(&UndoStore::write, &store_));
      pause = stopped.release();
    }
  } catch (const std::exception&) {
    if (!changes().empty()) throw;
  }
  forget();
  return pause;
}

}  // namespace biopsy::guardian
