#include "ruby/heap/estimate/guesses.h"

#include <algorithm>
#include <set>

#include "ruby/heap/estimate/classes_and_code.h"
#include "ruby/heap/estimate/plain_objects.h"
#include "ruby/vm/heap_pages.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kLargestStack = 256 << 20;
constexpr uint64_t kLargestMatch = 1024;
constexpr uint64_t kLargestVm = 64 << 10;

}  // namespace

Guesses::Guesses(HeapView& view, const SlotIndex& index, const std::vector<Thread>& threads,
                 Monitor& monitor)
    : view_(view),
      scanner_(view, index, monitor),
      threads_(sample_threads(view.objects(), view.roots().vm, threads).threads) {
  list_ractors(view.objects(), view.roots().vm, ractors_);
  auto current = std::ranges::find_if(threads_, &SampledThread::holds_gvl);
  if (current == threads_.end()) current = std::ranges::find_if(threads_, &SampledThread::is_main);
  if (current != threads_.end()) current_ = &*current;
}

// A count, and the values.
uint64_t Guesses::of_outside_variables(Address block, std::vector<uint64_t>& words) {
  const uint64_t bytes = std::min(scanner_.block_bytes(block) + 4,
                                  8 + 8 * uint64_t{view_.objects().number<uint32_t>(block, 0)});
  scanner_.scan_range(block + 8, block + bytes, words);
  return bytes;
}

uint64_t Guesses::of_object(Address object, std::span<const uint64_t> slot,
                            std::vector<uint64_t>& words) {
  std::vector<uint64_t> not_held;
  const auto start = slot.subspan(2, 3);
  if (view_.format().has_fields(slot[0])) {  // they are in a table, and have names
    if (is_table(view_.memory(), Address(slot[2])))
      return measure_table(view_, slot[2]).outside_bytes;
    return guess_id_table(view_, scanner_, Address(slot[2]), not_held).value_or(0);  // early 3.2
  }
  switch (static_cast<ValueType>(slot[0] & kValueTypeMask)) {
    case ValueType::kData:
      return of_data(object, slot, words);
    case ValueType::kImemo:
      return of_imemo(object, slot, words);
    case ValueType::kClass:
    case ValueType::kModule:
    case ValueType::kIncludedModule:
      return guess_module(view_, scanner_, slot, words);
    case ValueType::kFile: {
      const uint64_t bytes = scanner_.scan(start.first(1), {.depth = 1}, words);
      drop_what_ruby_holds(words);
      return bytes;
    }
    case ValueType::kBigInteger:
      return (slot[0] & slots::user_flag(2)) != 0 ? 0 : scanner_.block_bytes(Address(slot[3]));
    case ValueType::kRegexp:  // its struct starts with its code, and the length and room of that
      scanner_.add_if_object(slot[3], words);
      return slot[2] == 0 ? 0
                          : scanner_.block_bytes(Address(slot[2])) +
                                scanner_.block_bytes(Address(view_(slot[2])));
    case ValueType::kMatch:
      scanner_.scan(start, {.depth = 0}, words);
      return scanner_.scan(slot.subspan(2), {.depth = 2, .largest_block = kLargestMatch}, not_held);
    case ValueType::kSymbol:  // before Ruby 4.0 a table of the VM's holds its name
      if (view_.ruby().is_at_least(4, 0)) scanner_.add_if_object(slot[3], words);
      return 0;
    default:
      return scanner_.scan(start.first(2), {.depth = 0}, words);
  }
}

uint64_t Guesses::of_imemo(Address object, std::span<const uint64_t> slot,
                           std::vector<uint64_t>& words) {
  const std::string_view kind = view_.imemo_name(slot[0]);
  if (kind == "iseq") return guess_code(view_, scanner_, object, words);
  if (kind == "constcache") return scanner_.scan(slot.subspan(1, 1), {.depth = 0}, words);
  if (kind.starts_with("call")) {  // before Ruby 3.3 a cache in use holds its method
    if (kind == "callcache" && slot[1] != 0 && !view_.ruby().is_at_least(3, 3) &&
        view_.objects().is_imemo(Address(slot[2]), view_.layout().imemo_method)) {
      scanner_.add_if_object(slot[2], words);
    }
    return 0;
  }
  if (kind != "ment")
    return scanner_.scan(slot.subspan(1, 4), {.depth = kind == "tmpbuf" ? 1 : 0}, words);

  // Of its definition, Ruby counts only the pointer. Its first words have its code or its block.
  const Address definition = view_.objects().pointer(object, view_.layout().method_definition);
  if (definition) scanner_.scan_range(definition + 8, definition + 24, words);
  scanner_.scan(slot.subspan(1, 4), {.depth = 0}, words);
  return 8;
}

// From Ruby 3.2 on its tables count as its own.
uint64_t Guesses::of_vm() {
  const Address vm = view_.roots().vm;
  uint64_t bytes = std::min(scanner_.block_bytes(vm), kLargestVm);
  if (!view_.ruby().is_at_least(3, 2)) return bytes;
  std::vector<uint64_t> not_held;
  for (const uint64_t member : read_words(view_.memory(), vm, bytes / 8)) try {
      const Address table(member);
      if (scanner_.block_bytes(table) == 0) continue;
      if (is_table(view_.memory(), table)) {
        bytes += measure_table(view_, member).outside_bytes;
      } else if (const auto ids = find_id_table(view_.memory(), table)) {
        bytes += ids->bytes_of_slots();
        for (const auto& [id, inner] : read_id_table(view_.memory(), *ids)) {
          if (scanner_.block_bytes(inner) > 0 && is_table(view_.memory(), inner)) {
            bytes += measure_table(view_, inner.value()).outside_bytes;
          }
        }
      }
    } catch (const UnreadableMemory&) {
      continue;
    }
  return bytes;
}

// Most stale words in malloc's memory lead to these, and no block of C's is their only holder.
void Guesses::drop_what_ruby_holds(std::vector<uint64_t>& words) const {
  std::erase_if(words, [&](uint64_t word) {
    const Address object(word & slots::kAddressMask);
    const ValueType type = view_.objects().type_of(object);
    return type == ValueType::kIncludedModule ||
           (type == ValueType::kImemo && view_.imemo_name(view_(object.value())) != "tmpbuf") ||
           !view_.values().names().of_class(object).empty();
  });
}

// Ruby's own structs have their objects at hand. An extension's may have them anywhere.
uint64_t Guesses::of_data(Address object, std::span<const uint64_t> slot,
                          std::vector<uint64_t>& words) {
  const Objects& objects = view_.objects();
  const Layout& at = view_.layout();
  const uint64_t type_word = slot[at.data_type / 8];
  const HeapView::DataType& type = view_.data_type(object, slot[0], type_word);
  const Address data = objects.data(object);
  if (!data) return 0;
  if (type.name == "VM") return of_vm();
  const bool is_inside = data - object < slot.size_bytes();
  std::span<const uint64_t> contents = slot.subspan(at.data_pointer / 8);
  if (!is_inside) contents = contents.first(1);
  const bool is_rubys = view_.roots().library->segment_at(Address(type_word)) != nullptr;
  WordScanner::Reach reach{.depth = is_rubys ? 1 : INT32_MAX};

  if (!type.has_references || type.name.starts_with("weak") || type.name == "VM/concurrent_set") {
    std::vector<uint64_t> not_held;
    return type.has_size
               ? scanner_.scan(contents, {.depth = type.name == "mutex" ? 1 : 2}, not_held)
               : 0;
  }
  if (type.name == "fiber") {
    const Address thread = objects.pointer(data + at.fiber_context, at.context_thread);
    const Address resumer = objects.pointer(data, at.fiber_resumer);
    if (thread) scanner_.add_if_object(objects.number(thread, at.thread_self), words);
    if (resumer) scanner_.add_if_object(objects.number(resumer, at.fiber_self), words);
    return of_fiber(data, words);
  }
  uint64_t bytes = 0;
  if (type.name == "VM/thread") {
    bytes = of_thread(data, words);
  } else if (type.name == "ractor") {
    for (const SampledThread& thread : threads_) {
      if (ractors_[thread.ractor] == data) words.push_back(thread.object.value());
    }
  } else if (type.name == "set") {  // its entries are a hash and a key
    const Address entries = objects.pointer(data, 40);
    const uint64_t room = scanner_.block_bytes(entries) / 16 + 1;
    for (uint64_t index = objects.number(data, 24);
         index < std::min(objects.number(data, 32), room); ++index) {
      const auto [hash, key] = view_.memory().read<Entry>(entries + 16 * index);
      if (hash.value() != UINT64_MAX) scanner_.add_if_object(key.value(), words);
    }
    return scanner_.block_bytes(entries);
  } else if (is_rubys && type.name.starts_with("VM/") && type.name.ends_with("_table")) {
    if (const auto table = guess_id_table(view_, scanner_, data, words)) return *table;
  } else if (is_rubys && type.name != "proc" && type.name != "binding") {
    reach.depth = 2;
  }
  bytes += scanner_.scan(contents, reach, words);
  if (!is_rubys || type.name.starts_with("autoload")) drop_what_ruby_holds(words);
  if (type.name == "VM/pin_array_list") pinned_.insert(words.begin(), words.end());
  return type.has_size ? bytes : 0;
}

// Ruby counts its stack unless it has made a fiber of it.
uint64_t Guesses::of_thread(Address thread, std::vector<uint64_t>& words) {
  const Objects& objects = view_.objects();
  const Layout& at = view_.layout();
  const SampledThread sample = sample_thread(objects, thread);
  for (const Address fiber : std::set{sample.fiber, sample.root_fiber}) {
    if (const Address object = objects.pointer(fiber, at.fiber_self))
      words.push_back(object.value());
    if (view_.is_part_of_its_thread(fiber)) of_fiber(fiber, words);
  }
  if (objects.pointer(thread, at.thread_root_fiber)) return 0;
  return 8 * std::min(objects.number(sample.fiber + at.fiber_context, at.context_stack_words),
                      kLargestStack);
}

// From Ruby 4.0 on, a context remembers the last object whose variables it looked up, and those.
uint64_t Guesses::of_fiber(Address fiber, std::vector<uint64_t>& words) {
  std::vector<uint64_t> members;
  // Its last object is its proc. What malloc gave past the end of a thread's fiber is not cleared.
  scanner_.scan_range(fiber, fiber + view_.layout().fiber_proc + 8, members);
  std::set<uint64_t> remembered;
  for (const uint64_t word : members) {
    const uint64_t object = word & slots::kAddressMask;
    if (!slots::is_imemo(view_(object), view_.format().fields_kind)) continue;
    remembered.insert({word, view_(object + 8) | slots::kGuess});
  }
  std::ranges::copy_if(members, std::back_inserter(words),
                       [&](uint64_t word) { return !remembered.contains(word); });
  add_stacks(fiber, words);
  return scanner_.take(fiber) ? scanner_.block_bytes(fiber) : 0;
}

void Guesses::add_stacks(Address fiber, std::vector<uint64_t>& words) {
  const Objects& objects = view_.objects();
  const Layout& at = view_.layout();
  const Address context = fiber + at.fiber_context;
  const Address stack = objects.pointer(context, at.context_stack);
  const Address frame = objects.pointer(context, at.context_frame);
  if (!stack || !frame) return;
  scanner_.scan_range(stack, objects.pointer(frame, at.frame_sp), words);
  scanner_.scan_range(frame, stack + 8 * objects.number(context, at.context_stack_words), words);
  if (!is_current(fiber)) add_machine_stack(fiber, words);
  // Before Ruby 3.4, the part that was in use at its last switch is noted just before its context.
  const auto [start, source, length] = view_.memory().read<std::array<uint64_t, 3>>(context - 24);
  if (start != 0 && !view_.ruby().is_at_least(3, 4))
    scanner_.scan_range(Address(start), Address(start + 8 * length), words);
}

// Ruby notes how far it goes whenever it leaves it, so not for a thread that runs.
void Guesses::add_machine_stack(Address fiber, std::vector<uint64_t>& words) {
  constexpr uint64_t kUsualDepth = 64 << 10;
  const Layout& at = view_.layout();
  if (at.context_machine_stack == kAbsent) return;
  const Address base = view_.objects().pointer(fiber + at.fiber_context, at.context_machine_stack);
  Address top = view_.objects().pointer(fiber + at.fiber_context, at.context_machine_stack + 8);
  for (const SampledThread& thread : threads_) {
    if (thread.fiber != fiber || !thread.holds_gvl || !thread.native) continue;
    top = thread.native->registers.stack_pointer();
    if (base - top > kLargestStack) top = base - kUsualDepth;  // it is on a stack for signals
  }
  if (top) scanner_.scan_range(top, base, words);
}

std::vector<uint64_t> Guesses::of_current_stack() {
  std::vector<uint64_t> words;
  if (current_ != nullptr) add_machine_stack(current_->fiber, words);
  return words;
}

std::vector<Address> Guesses::known_roots() const {
  std::vector<Address> roots{view_.values().object_class()};
  if (view_.layout().vm_ractors != kAbsent) {
    for (const Address ractor : ractors_) roots.push_back(view_.objects().pointer(ractor, 0));
  } else {
    for (const SampledThread& thread : threads_) roots.push_back(thread.object);
  }
  return roots;
}

// The VM's tables are mostly weak, so only the links of lists are followed, as of at_exit's blocks.
std::vector<uint64_t> Guesses::of_variables() {
  constexpr WordScanner::Reach kLinks{.largest_block = 48, .owns_first_blocks = false};
  std::vector<uint64_t> words;
  const auto add = [&](std::span<const uint64_t> variables) {
    std::vector<uint64_t> linked;
    scanner_.scan(variables, kLinks, linked);
    drop_what_ruby_holds(linked);
    words.insert(words.end(), linked.begin(), linked.end());
    scanner_.scan(variables, {.depth = 0}, words);
  };
  const Address vm = view_.roots().vm;
  add(read_words(view_.memory(), vm, std::min(scanner_.block_bytes(vm), kLargestVm) / 8));
  std::set<const Module*> seen{nullptr};
  for (const Mapping& mapping : view_.modules().mappings()) {
    if (!mapping.writable || !mapping.path.starts_with('/')) continue;
    const Module* module = view_.modules().at(mapping.start);
    if (seen.insert(module).second) add(variables_of(view_.memory(), *module));
  }
  std::erase_if(words, [&](uint64_t word) { return pinned_.contains(word); });
  return words;
}

}  // namespace biopsy::ruby
