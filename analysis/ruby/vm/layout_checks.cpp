#include "ruby/vm/layout_checks.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ruby/fibers/backtraces.h"
#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kMostThreads = 16;
constexpr size_t kMostFramesOfAThread = 6;

// Of an entry of a table of lines, whose last word they are.
constexpr uint32_t kBlockStarts = 0x100;
constexpr uint32_t kEveryEvent = 0x3437f;

// `agrees` gives nothing for a witness that cannot tell.
bool most(const std::vector<Address>& witnesses, const auto& agrees) {
  int balance = 0;
  bool has_dissent = false;
  for (const Address witness : witnesses) {
    std::optional<bool> vote = false;
    try {
      vote = agrees(witness);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it counts against
    }
    if (vote) balance += *vote ? 1 : -1;
    has_dissent = has_dissent || vote == false;
  }
  return balance > 0 || !has_dissent;
}

bool are_apart(std::initializer_list<int32_t> members) {
  return std::set(members).size() == members.size();
}

}  // namespace

LayoutChecks::LayoutChecks(const Memory& memory, const Interpreter& ruby, const VmRoots& roots)
    : ruby_(ruby),
      roots_(roots),
      at_(roots.layout),
      objects_(memory, roots.layout),
      names_(objects_, roots.vm, roots.symbols),
      main_(word(roots.vm, at_.vm_main_thread)) {}

bool LayoutChecks::is_thread(Address address) const {
  return objects_.memory().try_read<Address>(address + at_.thread_vm) == roots_.vm;
}

bool LayoutChecks::is_fiber(Address address) const {
  return objects_.memory().try_read<Address>(address + at_.fiber_context + at_.context_fiber) ==
         address;
}

// The VM has it just before the main thread.
Address LayoutChecks::main_ractor() const {
  return at_.vm_ractors == kAbsent ? roots_.vm : word(roots_.vm, at_.vm_main_thread - 8);
}

std::vector<Address> LayoutChecks::threads() const {
  std::vector<Address> found;
  Address link = word(main_ractor(), at_.ractor_threads);
  for (; found.size() < kMostThreads && is_thread(link - at_.thread_node); link = word(link, 0)) {
    found.push_back(link - at_.thread_node);
  }
  return found;
}

bool LayoutChecks::ractors() const {
  return at_.vm_ractors == kAbsent ||
         (word(roots_.vm, at_.vm_ractors) == main_ractor() + at_.ractor_node &&
          word(main_ractor(), at_.ractor_node + 8) == roots_.vm + at_.vm_ractors);
}

bool LayoutChecks::thread_list() const {
  const Address head = main_ractor() + at_.ractor_threads;
  return is_thread(word(head, 0) - at_.thread_node) && word(word(head, 0), 8) == head;
}

bool LayoutChecks::ready_queue() const {
  if (at_.ractor_ready_queue == kAbsent) return true;
  const Address head = main_ractor() + at_.ractor_ready_queue;
  const auto leads_on = [&](Address link) {
    return link == head || is_thread(link - at_.thread_ready_node);
  };
  return leads_on(word(head, 0)) && leads_on(word(head, 8));
}

bool LayoutChecks::gvl_owner() const {
  const Address owner = word(main_ractor(), at_.ractor_gvl_owner);
  return !owner || is_thread(owner);
}

// The status is followed by flags, of which Ruby sets one in each new thread, and by a priority
// from -3 to 3. The thread's group follows its blocking region.
bool LayoutChecks::thread_states() const {
  constexpr uint32_t kEveryInterrupt = 0xfff;
  const auto is_small = [](uint32_t byte) { return (byte + 3) % 256 <= 10; };
  const bool is_idle = !word(main_ractor(), at_.ractor_gvl_owner);
  const Address native = at_.thread_native == kAbsent ? main_ : word(main_, at_.thread_native);
  return objects_.memory().try_read<uint64_t>(word(native, at_.native_pthread)) &&
         objects_.data_name(word(main_, at_.thread_blocking_region + 8)) == "thgroup" &&
         most(threads(), [&](Address thread) {
           const auto status = objects_.number<uint32_t>(thread, at_.thread_status);
           return (status != 0 || !is_idle) && is_small(status >> 8) && is_small(status >> 16) &&
                  objects_.number<uint32_t>(context_of(thread), at_.context_interrupts) <=
                      kEveryInterrupt &&
                  objects_.number<uint32_t>(thread, at_.thread_event_flags) < 16;
         });
}

// A thread learns of its root fiber when that gets an object.
bool LayoutChecks::thread_roots() const {
  const std::vector<Address> all = threads();
  const auto has_root = [&](Address thread) -> std::optional<bool> {
    const Address root = word(thread, at_.thread_root_fiber);
    const Address self = word(context_of(thread) - at_.fiber_context, at_.fiber_self);
    if (!root) return self ? std::optional(false) : std::nullopt;
    return is_fiber(root) && self && objects_.data(word(root, at_.fiber_self)) == root;
  };
  return most(all, has_root) && (!ruby_.is_at_least(3, 1) || thread_ends());
}

// A count lies between the scheduler and the name.
bool LayoutChecks::thread_ends() const {
  return at_.thread_name > at_.thread_scheduler + 8 && most(threads(), [&](Address thread) {
           const Address name = word(thread, at_.thread_name);
           const Address scheduler = word(thread, at_.thread_scheduler);
           return (name == Address(at_.nil) || objects_.type_of(name) == ValueType::kString) &&
                  (at_.thread_scheduler == kAbsent || scheduler == Address(at_.nil) ||
                   objects_.type_of(word(scheduler, 8)) == ValueType::kClass);
         });
}

// The fiber that a thread is on has been resumed. A root fiber has no block, and no resumer.
bool LayoutChecks::fibers() const {
  constexpr uint32_t kEveryFlag = 0xff;
  const std::vector<Address> all = threads();
  const auto is_resumed = [&](Address thread) {
    const auto status =
        objects_.number<uint32_t>(context_of(thread) - at_.fiber_context, at_.fiber_status);
    return status <= kEveryFlag && static_cast<FiberStatus>(status & 3) == FiberStatus::kResumed;
  };
  const auto has_chain = [&](Address thread) -> std::optional<bool> {
    const Address root = word(thread, at_.thread_root_fiber);
    const Address fiber = context_of(thread) - at_.fiber_context;
    if (!root || root == fiber) {
      const bool is_bare = !word(fiber, at_.fiber_proc) && !word(fiber, at_.fiber_resumer);
      return is_bare ? std::nullopt : std::optional(false);
    }
    const Address resumer = word(fiber, at_.fiber_resumer);
    return objects_.data_name(word(fiber, at_.fiber_proc)) == "proc" &&
           !word(root, at_.fiber_resumer) && (!resumer || is_fiber(resumer));
  };
  return most(all, is_resumed) && most(all, has_chain);
}

bool LayoutChecks::awaited_mutexes() const {
  return most(threads(), [&](Address thread) -> std::optional<bool> {
    const Address mutex = word(thread, at_.thread_locking_mutex);
    if (!mutex) return std::nullopt;
    return objects_.data_name(mutex) == "mutex";
  });
}

// A stack's start is followed by its end and its size.
bool LayoutChecks::machine_stacks() const {
  return most(threads(), [&](Address thread) -> std::optional<bool> {
    const Address bounds = context_of(thread) + at_.context_machine_stack;
    const uint64_t size = objects_.number(bounds, 16);
    if (!word(bounds, 0) && size == 0 && thread != main_) return std::nullopt;  // yet to start
    return may_be_pointer(word(bounds, 0).value()) && size >= 4096 && size >> 40 == 0;
  });
}

// Null for a thread that has yet to start.
Address LayoutChecks::outermost_frame(Address thread) const {
  const Address stack = word(context_of(thread), at_.context_stack);
  if (!stack) return {};
  return stack + objects_.number(context_of(thread), at_.context_stack_words) * 8 - at_.frame_bytes;
}

std::vector<Address> LayoutChecks::outer_frames(bool of_c_functions) const {
  std::vector<Address> found;
  for (const Address thread : threads()) try {
      const Address innermost = word(context_of(thread), at_.context_frame);
      Address frame = outermost_frame(thread);
      for (size_t count = 0; frame > innermost && count < kMostFramesOfAThread; ++count) {
        frame = frame - at_.frame_bytes;
        const uint64_t flags = objects_.number(word(frame, at_.frame_environment), 0);
        if (of_c_functions ? (flags & kFrameKindMask) == kCFunctionFrame
                           : (flags & kIsCFrame) == 0) {
          found.push_back(frame);
        }
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its stack will say so itself
    }
  return found;
}

std::vector<Address> LayoutChecks::bodies() const {
  std::set<Address> found;
  for (const Address frame : outer_frames(false)) {
    const Address iseq = word(frame, at_.frame_iseq);
    if (objects_.is_code(iseq)) found.insert(word(iseq, at_.iseq_body));
  }
  return {found.begin(), found.end()};
}

// Each stack ends with a placeholder, which has only its environment's three words.
bool LayoutChecks::frames() const {
  constexpr uint64_t kPlaceholder = 0x79990001;
  const auto ends_well = [&](Address thread) -> std::optional<bool> {
    const Address last = outermost_frame(thread);
    if (!last) return thread == main_ ? std::optional(false) : std::nullopt;
    const Address stack = word(context_of(thread), at_.context_stack);
    const Address innermost = word(context_of(thread), at_.context_frame);
    const Address self = word(last, at_.frame_self);
    return (objects_.number(word(last, at_.frame_environment), 0) & kFrameKindMask) ==
               kPlaceholder &&
           word(last, at_.frame_sp) - stack - 24 <= 64 && innermost > stack && innermost <= last &&
           (last - innermost) % at_.frame_bytes == 0 &&
           (self == Address(at_.nil) || objects_.type_of(word(self, 8)) == ValueType::kClass);
  };
  return are_apart(
             {at_.frame_pc, at_.frame_sp, at_.frame_iseq, at_.frame_self, at_.frame_environment}) &&
         most(threads(), ends_well) && most(outer_frames(false), [&](Address frame) {
           return objects_.is_code(word(frame, at_.frame_iseq));
         });
}

bool LayoutChecks::code() const {
  constexpr uint32_t kMostWords = 1 << 26;
  const auto is_named = [&](Address body) {
    const Address path = word(body, at_.body_path);
    const std::string base = objects_.string(word(body, at_.body_base_label));
    return (objects_.type_of(path) == ValueType::kString || objects_.array_length(path) == 2) &&
           !base.empty() && objects_.string(word(body, at_.body_label)).ends_with(base);
  };
  // Compiled code may not have saved its position yet.
  const auto is_inside = [&](Address frame) -> std::optional<bool> {
    const Address body = word(word(frame, at_.frame_iseq), at_.iseq_body);
    const auto words = objects_.number<uint32_t>(body, at_.body_words);
    return words < kMostWords &&
           (word(frame, at_.frame_pc) - word(body, at_.body_code)) / 8 <= words;
  };
  return std::has_single_bit(static_cast<uint32_t>(at_.array_embedded_flag)) &&
         are_apart({at_.body_path, at_.body_base_label, at_.body_label}) &&
         most(bodies(), is_named) && most(outer_frames(false), is_inside);
}

// The index counts every entry, and each entry ends with flags for the events of its instruction.
bool LayoutChecks::lines() const {
  constexpr uint32_t kMostEntriesRead = 64;
  return at_.line_entry_bytes >= 8 && most(bodies(), [&](Address body) -> std::optional<bool> {
           const auto count = objects_.number<uint32_t>(body, at_.body_line_count);
           const auto words = objects_.number<uint32_t>(body, at_.body_words);
           if (count == 0 || count > words || entries_up_to(objects_, body, words - 1) != count) {
             return false;
           }
           uint32_t events = 0;
           for (uint32_t entry = 1; entry <= std::min(count, kMostEntriesRead); ++entry) {
             events |= objects_.number<uint32_t>(word(body, at_.body_lines),
                                                 int64_t{entry} * at_.line_entry_bytes - 4);
           }
           if ((events & ~kEveryEvent) != 0) return false;
           const bool is_block = objects_.string(word(body, at_.body_label)).starts_with("block ");
           if (!is_block || count > kMostEntriesRead) return std::nullopt;
           return (events & kBlockStarts) != 0;
         });
}

// A block's first instruction is on its first line, or on a later one.
bool LayoutChecks::first_lines() const {
  if (at_.body_line_count == kAbsent) return false;
  return most(bodies(), [&](Address body) -> std::optional<bool> {
    const Address entry = word(body, at_.body_lines);
    if ((objects_.number<uint32_t>(entry, at_.line_entry_bytes - 4) & kBlockStarts) == 0) return {};
    const bool is_narrow =
        at_.body_first_line_bytes != 8 || word(body, at_.body_first_line).value() >> 32 == 0;
    return is_narrow && first_line_of(objects_, body) - 1 < objects_.number<uint32_t>(entry, 0);
  });
}

// An entry has the name that it was called by after its definition, which has the original one.
bool LayoutChecks::methods() const {
  return most(outer_frames(true), [&](Address frame) -> std::optional<bool> {
    const Address method = word(word(frame, at_.frame_environment) - 16, 0);
    if (!objects_.is_imemo(method, at_.imemo_method)) return false;
    const ValueType owner = objects_.type_of(word(method, at_.method_class));
    const uint64_t name = objects_.number(word(method, at_.method_definition), at_.definition_name);
    if (owner != ValueType::kClass && owner != ValueType::kModule &&
        owner != ValueType::kIncludedModule) {
      return false;
    }
    if (name == objects_.number(method, at_.method_definition + 8)) return true;
    // It is an alias.
    return !roots_.symbols || !names_.of_id(name).empty() ? std::nullopt : std::optional(false);
  });
}

bool LayoutChecks::class_names() const {
  if (!roots_.symbols) return true;  // that has a note of its own
  const Address object = word(ruby_.require("rb_cObject"), 0);
  return names_.prefix_of_owner(object) == "Object#" &&
         names_.prefix_of_owner(word(object, 8)) == "Object.";
}

// A program may have put other files in their places.
bool LayoutChecks::descriptors() const {
  constexpr int kMostDescriptors = 1 << 20;
  const auto of = [&](std::string_view variable) {
    const Address stream = word(ruby_.require(variable), 0);
    if (objects_.type_of(stream) != ValueType::kFile) return -1;
    return objects_.number<int>(word(stream, at_.file_io), at_.io_descriptor);
  };
  const auto [low, high] = std::minmax({of("rb_stdin"), of("rb_stdout")});
  return low >= -1 && high < kMostDescriptors && (low != 0 || high != 0);
}

}  // namespace biopsy::ruby
