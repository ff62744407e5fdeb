#pragma once

#include <span>

#include "attach/allocation_hooks/image.h"
#include "target/unwind/unwinder.h"

// The machine code of the hooks on allocators. Offsets are in an Image's code, which starts with
// the agent's entry and is followed, at kCodeBytes, by its state.
namespace biopsy::agent {

// For a function that has just been called. It reaches any address.
std::string far_jump(Address destination);

// What replaces the start of a function. Nothing if `to` is out of its reach.
std::optional<std::string> near_jump(Address from, Address to);
uint64_t reach_of_near_jump();

// All but `wanted`. It looks through the jump to an earlier hook.
Change change_of_entry(const Memory& memory, Address entry);

// Code that runs anywhere and does what calling the function does, without the instructions that
// that change replaces. Throws Unsafe if those cannot be replaced.
std::string moved_entry(const Memory& memory, Address entry);

// Takes back what the function has done before it jumps to its hook.
std::string undo_start(const Memory& memory, Address entry);

// Of the calls that the function makes.
std::vector<Address> return_addresses_in(const Memory& memory, Address entry);

// A hook has to call the allocator and see its result, so it has a frame; and the allocator may run
// a finalizer that raises. The target's unwinder knows nothing of our pages and would end the
// process there. So the allocator returns to a trampoline: four bytes of dead padding in the
// collector's code, with the hook's frame laid out just as the unwind table describes that place.
struct Trampoline {
  Address address;
  std::string_view code;
  Address return_address;
  FrameShape shape;
  bool signs_return = false;
};
std::optional<Trampoline> find_trampoline(const Memory& memory, std::span<const Address> entries,
                                          Unwinder& unwinder);

// `real` is code that does the real work. If all it does is jump to `shortcut`, that is called
// instead.
void append_collector_hook(std::string& code, const std::optional<Trampoline>& trampoline,
                           size_t real, Address shortcut, size_t size_argument);

// `tried` differs from `real` for operator new, which gets its turn only if that fails, and then
// with no frame of ours for its exception to pass.
void append_native_hook(std::string& code, NativeCall call, size_t real, size_t tried);

}  // namespace biopsy::agent
