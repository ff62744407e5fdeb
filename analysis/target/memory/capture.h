#pragma once

#include <map>
#include <memory>
#include <vector>

#include "target/memory/memory.h"

namespace biopsy {

// Many stretches of a target's memory, read during one stop. Until it is sealed, it fetches and
// keeps any other page that is asked for. After that it has only what it holds, and zeros for the
// start of a page in which a stretch begins, so that it can be read by pages.
class Capture : public Memory {
 public:
  struct Stretch {
    Address start;
    uint64_t bytes = 0;
  };

  // Whatever `room` there is for stretches is at hand; more is allocated as needed, which is slow.
  Capture(const Memory& source, std::span<std::byte> room) : source_(source), room_(room) {}

  // Reads each as far as it is readable. They may overlap those of other calls.
  void add(std::vector<Stretch> stretches);

  // The pages that were fetched one by one, joined where they adjoin.
  std::vector<Stretch> fetched() const;

  void seal() { is_sealed_ = true; }

  size_t read_some(Address address, std::span<std::byte> into) const override;

 private:
  // What is held from `address` on, without a break.
  std::span<const std::byte> held_at(Address address) const;

  const Memory& source_;
  std::span<std::byte> room_;
  std::vector<std::unique_ptr<std::byte[]>> more_room_;
  std::vector<std::vector<Piece>> layers_;  // each in address order
  mutable std::map<Address, std::vector<std::byte>> pages_;
  bool is_sealed_ = false;
};

// Appends a stretch that lies above the others, joined to the last if they adjoin.
void append_stretch(std::vector<Capture::Stretch>& stretches, Address start, uint64_t bytes);

}  // namespace biopsy
