#include "attach/guardian/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace biopsy::guardian {
namespace {

struct Header {
  uint64_t kind;
  uint64_t bytes;
  uint64_t descriptors;
};

// One byte, and a descriptor that travels with it.
struct Envelope {
  Envelope() {
    *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    put(-1);
  }

  void put(int number) { std::memcpy(control + CMSG_LEN(0), &number, sizeof number); }
  Descriptor take() const {
    int number = -1;
    std::memcpy(&number, control + CMSG_LEN(0), sizeof number);
    return Descriptor(number);
  }

  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{.msg_iov = &content,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
};

}  // namespace

std::string_view Message::take_bytes(size_t count) {
  if (count > body_.size() - taken_) throw std::logic_error("a guardian's message is too short");
  taken_ += count;
  return std::string_view(body_).substr(taken_ - count, count);
}

void Channel::send(const Message& message, const std::function<void()>& meanwhile) {
  const Header header{static_cast<uint64_t>(message.kind_), message.body_.size(),
                      message.descriptor_ ? 1U : 0U};
  send_bytes(&header, sizeof header, meanwhile);
  send_bytes(message.body_.data(), message.body_.size(), meanwhile);
  if (header.descriptors == 0) return;
  Envelope envelope;
  envelope.put(message.descriptor_.number());
  if (TEMP_FAILURE_RETRY(sendmsg(descriptor(), &envelope.message, MSG_NOSIGNAL)) != 1)
    throw HungUp();
}

Message Channel::receive(const std::function<void()>& meanwhile) {
  Header header{};
  receive_bytes(&header, sizeof header, nullptr);
  Message message(static_cast<Kind>(header.kind));
  message.body_.resize(header.bytes);
  receive_bytes(message.body_.data(), header.bytes, meanwhile);
  if (header.descriptors == 0) return message;
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(recvmsg(descriptor(), &envelope.message, MSG_CMSG_CLOEXEC)) != 1)
    throw HungUp();
  message.descriptor_ = envelope.take();
  return message;
}

bool Channel::is_ready(Duration limit) const {
  return await(POLLIN, limit);
}

bool Channel::await(int16_t event, Duration limit) const {
  pollfd socket{descriptor(), event, 0};
  const timespec timeout = as_timespec(limit);
  return ppoll(&socket, 1, &timeout, nullptr) > 0;
}

void Channel::keep_deadline(int16_t event) const {
  if (deadline_ && !await(event, *deadline_ - Clock::now())) throw HungUp();
}

void Channel::send_bytes(const void* bytes, size_t count, const std::function<void()>& meanwhile) {
  const int flags = MSG_NOSIGNAL | (deadline_ || meanwhile ? MSG_DONTWAIT : 0);
  for (size_t done = 0; done < count;) {
    while (meanwhile && !await(POLLOUT, std::chrono::milliseconds(1))) meanwhile();
    keep_deadline(POLLOUT);
    const ssize_t sent =
        ::send(descriptor(), static_cast<const char*>(bytes) + done, count - done, flags);
    if (sent < 0 && errno != EINTR && errno != EAGAIN) throw HungUp();
    if (sent > 0) done += sent;
  }
}

void Channel::receive_bytes(void* bytes, size_t count, const std::function<void()>& meanwhile) {
  for (size_t done = 0; done < count;) {
    while (meanwhile && !await(POLLIN, std::chrono::milliseconds(1))) meanwhile();
    keep_deadline(POLLIN);
    const ssize_t got = recv(descriptor(), static_cast<char*>(bytes) + done, count - done, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) throw HungUp();
    if (got > 0) done += got;
  }
}

}  // namespace biopsy::guardian
