#include "attach/trace_relay/shared_state.h"

#include <unistd.h>

#include <iomanip>
#include <sstream>

#include "attach/arch/bytes.h"

namespace biopsy::tracing {
namespace {

const UndoStore::File kEntryFile{"trace", "biopsy-tracing 1"};

// For the lines that threads have begun to reach the descriptor that they were meant for.
constexpr useconds_t kGraceMicroseconds = 5'000;

UndoStore::File file_of(SharedState::Note note) {
  return {note == SharedState::Note::kStop ? "trace.stop" : "trace.last"};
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

std::optional<Entry> SharedState::load() const {
  std::istringstream in(UndoStore::load(kEntryFile).value_or(""));
  Entry entry;
  std::apply([&](auto&... fields) { (take(in, fields), ...); }, fields_of(entry));
  return in ? std::optional(entry) : std::nullopt;
}

void SharedState::save(const Entry& entry) const {
  std::ostringstream out;
  std::apply([&](const auto&... fields) { (put(out, fields), ...); }, fields_of(entry));
  UndoStore::save(kEntryFile, out.str());
}

void SharedState::erase() const {
  UndoStore::erase(kEntryFile);
}

void SharedState::leave(Note note, std::string_view text) const {
  UndoStore::save(file_of(note), text);
}

std::optional<std::string> SharedState::read(Note note) const {
  return UndoStore::load(file_of(note));
}

void SharedState::erase_notes() const {
  for (const Note note : {Note::kStop, Note::kLastLines}) UndoStore::erase(file_of(note));
}

std::optional<uint32_t> SharedState::word_at(Address address) const {
  uint32_t word = 0;
  const auto count =
      pread(memory().number(), &word, sizeof word, static_cast<off_t>(address.value()));
  return count == sizeof word ? std::optional(word) : std::nullopt;
}

void SharedState::set_word(Address address, uint32_t value) const {
  write(address, bytes_of(value));
}

void SharedState::swap_words(const TraceRelay::Places& places, uint32_t sections,
                             int32_t handle) const {
  if (word_at(places.sections).value_or(0) != 0) {
    set_word(places.sections, 0);
    usleep(kGraceMicroseconds);
  }
  set_word(places.handle, handle);
  set_word(places.sections, sections);
}

void SharedState::switch_on(const Entry& entry) const {
  swap_words(entry.places, entry.sections, entry.pipe.write_end);
}

void SharedState::switch_back(const Entry& entry) const {
  swap_words(entry.places, entry.original_sections,
             entry.original_sections != 0 ? entry.original_handle
                                          : TraceRelay::parked_handle(entry.original_handle));
}

}  // namespace biopsy::tracing
