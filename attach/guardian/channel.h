#pragma once

#include <unistd.h>

#include <cstring>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "attach/guardian/detached.h"
#include "attach/undo/change.h"
#include "base/io/descriptor.h"
#include "target/target.h"

// How a command talks to its guardian. Both ends are the same build, so values go as they lie.
namespace biopsy::guardian {

constexpr int kChannelDescriptor = kFirstPassedDescriptor;
constexpr const char* kProcessName = "biopsy-guardian";

enum class Kind : uint8_t {
  kRequest,  // one of requests.h
  kDismiss,  // the command has cleaned up; there is no answer

  // Answers. The last two come while a request is under way.
  kDone,        // the request's Answer
  kFailed,      // message, next step
  kCopyFailed,  // the same
  kUnsafe,      // the same
  kOutput,      // bytes
  kBreakpoint,  // address; the command replies kDone with the code that belongs there
};

// A struct that cannot go as it lies lists its fields.
template <typename T>
concept ListsFields = requires(T& value) {
  T::fields(value);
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
  void put(const Descriptor& file) { descriptor_ = Descriptor(file ? dup(file.number()) : -1); }
  template <ListsFields T>
  void put(const T& value) {
    std::apply([&](const auto&... each) { (put(each), ...); }, T::fields(value));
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
  void take_into(std::string_view& text) { text = take_view(); }
  void take_into(Descriptor& file) { file = std::move(descriptor_); }
  template <ListsFields T>
  void take_into(T& value) {
    std::apply([&](auto&... each) { (take_into(each), ...); }, T::fields(value));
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
  Message receive(const std::function<void()>& meanwhile = nullptr);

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
  void receive_bytes(void* bytes, size_t count, const std::function<void()>& meanwhile);

  Descriptor socket_;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace biopsy::guardian
