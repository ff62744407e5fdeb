#include "attach/trace_relay/shared_state.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iomanip>
#include <sstream>

#include "attach/undo/private_folder.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"

namespace biopsy::tracing {
namespace {

constexpr std::string_view kEntryKind = "trace";

// For the lines that threads have begun to reach the descriptor that they were meant for.
constexpr useconds_t kGraceMicroseconds = 5'000;

std::string_view kind_of(Ledger::Note note) {
  return note == Ledger::Note::kStop ? "trace.stop" : "trace.last";
}

void put(std::ostream& out, const auto& number) {
  out << number << '\n';
}
void put(std::ostream& out, Address address) {
  put(out, address.value());
}
void put(std::ostream& out, Duration duration) {
  put(out, duration.count());
}
void put(std::ostream& out, const std::string& text) {
  put(out, std::quoted(text));
}

void take(std::istream& in, auto& number) {
  in >> number;
}
template <typename T>
requires std::is_same_v<T, Address> || std::is_same_v<T, Duration>
void take(std::istream& in, T& value) {
  uint64_t number = 0;
  in >> number;
  value = T(number);
}
void take(std::istream& in, std::string& text) {
  in >> std::quoted(text);
}

// In the order of the file.
auto fields_of(auto& entry) {
  return std::tie(entry.run, entry.is_on, entry.places.sections, entry.places.handle,
                  entry.places.mark_state, entry.sections, entry.original_sections,
                  entry.original_handle, entry.pipe.read_end, entry.pipe.write_end,
                  entry.pipe.inode, entry.stub, entry.check_seccomp, entry.owns_output,
                  entry.ends_at, entry.max_bytes, entry.bytes, entry.dropped_lines, entry.output,
                  entry.remark, entry.mount_of_locks);
}

}  // namespace

Ledger::Ledger(int pid) : Ledger(pid, proc::open_memory(pid), ProcessLocks(pid)) {}

Ledger::Ledger(int pid, Descriptor memory, ProcessLocks locks)
    : pid_(pid),
      memory_(std::move(memory)),
      locks_(std::move(locks)),
      heading_(fmt::format("biopsy-tracing 1 {}\n", proc::identify_program(pid))),
      folder_(open_private_folder()),
      prefix_(fmt::format("{}-{}-", pid, proc::start_time(pid))) {
  if (!memory_) throw explain_refusal(pid);
  remove_files_of_the_dead(folder_);
}

std::string Ledger::path_of(std::string_view kind) const {
  return biopsy::path_of(folder_) + prefix_ + std::string(kind);
}

void Ledger::replace(std::string_view kind, std::string_view text) const {
  replace_private_file(path_of(kind), text);
}

std::optional<Entry> Ledger::load() const {
  const std::string text = read_whole_file(path_of(kEntryKind)).value_or("");
  if (!text.starts_with(heading_)) return std::nullopt;
  std::istringstream in(text.substr(heading_.size()));
  Entry entry;
  std::apply([&](auto&... fields) { (take(in, fields), ...); }, fields_of(entry));
  return in ? std::optional(entry) : std::nullopt;
}

void Ledger::save(const Entry& entry) const {
  std::ostringstream out;
  std::apply([&](const auto&... fields) { (put(out, fields), ...); }, fields_of(entry));
  replace(kEntryKind, heading_ + out.str());
}

void Ledger::erase() const {
  unlink(path_of(kEntryKind).c_str());
}

void Ledger::leave(Note note, std::string_view text) const {
  replace(kind_of(note), text);
}

std::optional<std::string> Ledger::read(Note note) const {
  return read_whole_file(path_of(kind_of(note)));
}

void Ledger::erase_notes() const {
  for (const Note note : {Note::kStop, Note::kLastLines}) unlink(path_of(kind_of(note)).c_str());
}

std::optional<uint32_t> Ledger::word_at(Address address) const {
  uint32_t word = 0;
  const auto count =
      pread(memory_.number(), &word, sizeof word, static_cast<off_t>(address.value()));
  return count == sizeof word ? std::optional(word) : std::nullopt;
}

void Ledger::set_word(Address address, uint32_t value) const {
  const auto at = static_cast<off_t>(address.value());
  if (pwrite(memory_.number(), &value, sizeof value, at) == sizeof value) return;
  if (!word_at(address)) return;
  throw Error(
      fmt::format("the memory of process {} at {} cannot be written.", pid_, to_string(address)));
}

void Ledger::swap_words(const TraceValve::Places& places, uint32_t sections, int32_t handle) const {
  if (word_at(places.sections).value_or(0) != 0) {
    set_word(places.sections, 0);
    usleep(kGraceMicroseconds);
  }
  set_word(places.handle, handle);
  set_word(places.sections, sections);
}

void Ledger::switch_on(const Entry& entry) const {
  swap_words(entry.places, entry.sections, entry.pipe.write_end);
}

void Ledger::switch_back(const Entry& entry) const {
  swap_words(entry.places, entry.original_sections,
             entry.original_sections != 0 ? entry.original_handle
                                          : TraceValve::parked_handle(entry.original_handle));
}

}  // namespace biopsy::tracing
