#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace biopsy {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// False, with errno set, if not everything could be written.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes);

// A whole file, such as those of /proc; nothing, with errno set, if it cannot be read.
std::optional<std::string> read_whole_file(const std::string& path);

}  // namespace biopsy
