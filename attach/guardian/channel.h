#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "attach/undo/change.h"
#include "attach/guardian/detached.h"
#include "base/io/descriptor.h"
#include "target/target.h"

// How a command talks to its guardian. Both ends are the same build, so values go as they lie.
namespace biopsy::guardian {

constexpr int kChannelDescriptor = kFirstPassedDescriptor;
constexpr const char* kProcessName = "biopsy-guardian";

enum class Kind : uint8_t {
  // Requests, with their fields and those of their kDone.
  kStop,              // subject → threads
  kResume,            // → pause, whether the stop held throughout
  kCheck,             // subject, intrusion → pause
  kMakeCopy,          // subject, tracer → pause, copy's pid, threads
  kAdoptCopy,         // subject, the stub's result, thread states → the same
  kAllocate,          // bytes, protection → address
  kWrite,             // address, bytes
  kCall,              // thread, function, arguments → result
  kRun,               // → progress
  kInterrupt,         // thread
  kOpenOutput,        // → descriptor
  kExplainDeath,      // of the copy; it always fails
  kLookAtMainThread,  // subject → pause, registers
  kCallInPlace,   // subject, stack pointer or null, function, arguments → pause, result if made
  kWriteInPlace,  // subject, address, bytes → pause
  kStartSpool,    // subject, one of its descriptors
  kReplaySpool,
  kOpenJournal,  // subject, kind of change
  kApply,        // changes → outcome
  kUndo,         // → pause
  kRecord,       // changes
  kListChanges,  // → changes
  kForget,
  kPlantAgent,   // subject, code, site → pause, site, and a descriptor
  kRemoveAgent,  // subject, site → pause, whether it is gone
  kOpenPipe,     // subject → pause, pipe
  kClosePipe,    // pipe, after kStop → as kResume
  kReadFilters,  // subject, a thread that it traces → filters

  // What has to be cleaned up if the command dies before kDismiss, which has no answer.
  kWatchDebugger,  // subject, breakpoints
  kWatchAgent,     // subject, code; none once it is out
  kWatchPipe,      // subject, the page that its descriptors are about to be in, or else the pipe
  kDismiss,

  // Answers. The last two come while a request is under way.
  kDone,
  kFailed,      // message, next step
  kCopyFailed,  // the same
  kUnsafe,      // the same
  kOutput,      // bytes
  kBreakpoint,  // address; the command replies kDone with the byte that belongs there
};

// The process that a request is about.
struct Subject {
  int pid = 0;
  Safeguards safeguards;
  Address stub;  // where there is room for it, in requests that run it

  // After this long the guardian lets the process go, whatever the command is doing.
  Duration longest_stop() const { return safeguards.max_pause + std::chrono::seconds(2); }
};

// All that it takes to carry a thread on in a copy.
struct ThreadState {
  Thread thread;
  std::string vector_registers;
};

class Message {
 public:
  template <typename... Fields>
  explicit Message(Kind kind, const Fields&... fields) : kind_(kind) {
    (put(fields), ...);
  }

  Kind kind() const { return kind_; }

  template <typename T>
  T take() {
    T value{};
    take_into(value);
    return value;
  }

  // The bytes of the next field, a string, without copying them.
  std::string_view take_view() { return take_bytes(take<size_t>()); }

  // The other end gets a descriptor of its own.
  void enclose(Descriptor descriptor) { descriptor_ = std::move(descriptor); }
  Descriptor take_descriptor() { return std::move(descriptor_); }

 private:
  friend class Channel;

  template <typename T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    body_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(std::string_view text) {
    put(text.size());
    body_ += text;
  }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const ThreadState& state) {
    put(state.thread);
    put(state.vector_registers);
  }
  void put(const Change& change) {
    put(change.address);
    for (const auto* bytes : {&change.found, &change.wanted, &change.original}) put(*bytes);
    put(change.replaces_instructions);
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }

  template <typename T>
  void take_into(T& value) {
    std::memcpy(&value, take_bytes(sizeof value).data(), sizeof value);
  }
  void take_into(std::string& text) { text = take_view(); }
  void take_into(ThreadState& state) {
    take_into(state.thread);
    take_into(state.vector_registers);
  }
  void take_into(Change& change) {
    take_into(change.address);
    for (auto* bytes : {&change.found, &change.wanted, &change.original}) take_into(*bytes);
    take_into(change.replaces_instructions);
  }
  template <typename T>
  void take_into(std::vector<T>& items) {
    for (auto count = take<size_t>(); count > 0; --count) items.push_back(take<T>());
  }

  std::string_view take_bytes(size_t count);

  Kind kind_;
  std::string body_;
  size_t taken_ = 0;
  Descriptor descriptor_;
};

// The other end has gone.
class HungUp : public std::exception {};

class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // `meanwhile` is called each millisecond for which the other end takes nothing.
  void send(const Message& message, const std::function<void()>& meanwhile = {});
  Message receive();

  // Whether receive() would return or throw at once, after waiting for up to `limit`.
  bool is_ready(Duration limit) const;

  // While there is one, a message that is still under way then ends in HungUp.
  void set_deadline(std::optional<Clock::time_point> deadline) { deadline_ = deadline; }

  int descriptor() const { return socket_.number(); }
  void close() { socket_ = {}; }

 private:
  bool await(int16_t event, Duration limit) const;
  void keep_deadline(int16_t event) const;
  void send_bytes(const void* bytes, size_t count, const std::function<void()>& meanwhile);
  void receive_bytes(void* bytes, size_t count);

  Descriptor socket_;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace biopsy::guardian
