#pragma once

#include <array>
#include <unordered_map>

#include "profile/profile.h"
#include "ruby/profiler/witness.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// Names frames, and remembers the names. Only a collection frees or moves what they come from, so a
// name is checked against its witness once in each epoch, the time between two collections.
class Places {
 public:
  struct Key {
    Address iseq;  // null for a C function
    Address pc;
    Address method;

    bool operator==(const Key&) const = default;
  };

  struct Place {
    FrameId frame = 0;
    bool is_handler = false;            // a rescue or ensure clause that stands for its method
    bool can_have_callee = true;        // not with a program counter outside the code
    bool is_past_return = false;        // where a frame is left when it returns
    std::array<uint64_t, 2> callees{};  // the IDs that the instruction before may have called

    bool calls(uint64_t id) const { return id == callees[0] || id == callees[1]; }
  };

  Places(const Memory& memory, const Interpreter& ruby, const VmRoots& roots, Profile& profile)
      : memory_(memory), ruby_(ruby), roots_(roots), profile_(profile) {}

  void start_epoch();

  // Throws an Error for a frame that makes no sense.
  Place at(const Key& key);

 private:
  struct Known {
    Place place;
    Witness witness;
    uint64_t epoch = 0;
  };

  struct KeyHash {
    size_t operator()(const Key& key) const {
      return (key.iseq.value() * 31 + key.pc.value()) * 31 + key.method.value();
    }
  };

  Known describe(const Key& key);
  uint64_t callee_of(const Memory& memory, Address operand) const;

  const Memory& memory_;
  const Interpreter& ruby_;
  const VmRoots& roots_;
  Profile& profile_;
  uint64_t epoch_ = 0;
  std::unordered_map<Key, Known, KeyHash> known_;
};

}  // namespace biopsy::ruby
