#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "base/address.h"
#include "base/error.h"

namespace biopsy {

class UnreadableMemory : public Error {
 public:
  explicit UnreadableMemory(Address address);
};

// The bytes of a process, a copy or a core. They are untrusted.
class Memory {
 public:
  virtual ~Memory() = default;

  // Fills `into` from its start and returns how many bytes were readable.
  virtual size_t read_some(Address address, std::span<std::byte> into) const = 0;

  struct Piece {
    Address address;
    std::span<std::byte> into;  // is cut to what was readable
  };

  // read_some() of each, in as few system calls as may be.
  virtual void read_pieces(std::span<Piece> pieces) const;

  // Throws UnreadableMemory unless all of it is readable.
  void read_exactly(Address address, std::span<std::byte> into) const;

  template <typename T>
  T read(Address address) const {
    T value;
    read_exactly(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  template <typename T>
  std::optional<T> try_read(Address address) const {
    T value;
    if (read_some(address, std::as_writable_bytes(std::span(&value, 1))) != sizeof value) return {};
    return value;
  }

  std::string read_bytes(Address address, size_t length) const;

  // Up to the first NUL, the first unreadable byte or `limit` bytes.
  std::string read_c_string(Address address, size_t limit) const;
};

}  // namespace biopsy
