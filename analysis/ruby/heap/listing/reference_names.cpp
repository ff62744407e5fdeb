#include "ruby/heap/listing/reference_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "heap/graph/vocabulary.h"
#include "ruby/values/literals.h"
#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

// A Symbol that no program would write, such as an address of mail, was made of a value.
std::string key_literal(const std::string& name) {
  return is_identifier(name) ? ":" + name : "…";
}

// Ruby's own have no sigil.
void hide_rubys_own(std::vector<Variable>& variables) {
  for (Variable& each : variables) {
    if (!each.name.starts_with('@')) each.name.clear();
  }
}

}  // namespace

ReferenceNames::ReferenceNames(HeapView& view, Numbering number, Missing missing)
    : view_(view),
      number_(std::move(number)),
      missing_(missing),
      locals_(view.values()),
      backtraces_(view.objects(), view.values().names(), view.ruby()),
      key_(number_(kKeyEdge)),
      value_(number_(kValueEdge)) {
  for (const SampledThread& thread : sample_threads(view.objects(), view.roots().vm, {}).threads) {
    try {
      const auto hash = find_variable(outside_variables(thread.object), "locals");
      if (hash) thread_variables_.push_back(*hash);
    } catch (const UnreadableMemory&) {
      continue;
    }
  }
  std::ranges::sort(thread_variables_);
}

void ReferenceNames::decode(const Listed& object, std::span<const uint64_t> words) {
  targets.clear();
  notes.clear();
  const uint64_t type = object.flags & slots::kTypeMask;
  const uint64_t klass = type == slots::kImemo ? 0 : object.klass;
  const std::vector<uint32_t>* fields = nullptr;
  for (size_t at = 0; at < words.size(); ++at) {
    const uint64_t word = words[at];
    const uint64_t tag = word >> slots::kTagShift;
    uint32_t name = 0;
    if (tag == slots::kValueOfSymbol) {
      if (++at < words.size()) name = name_of_symbol(object, Address(words[at]));
    } else if (tag > slots::kMostFields) {
      name = tag == slots::kKey ? key_ : value_;
    } else if (tag != 0) {
      if (fields == nullptr) fields = &fields_of(object);
      if (tag <= fields->size()) name = (*fields)[tag - 1];
    }
    if ((word & slots::kAddressMask) == klass) continue;
    targets.emplace_back(word & slots::kAddressMask);
    notes.push_back({.name = name, .conservative = (word & slots::kGuess) != 0 ? 1U : 0U});
  }
  const bool is_plain = type == slots::kArray || type == slots::kHash || fields != nullptr;
  if (type == slots::kString || (is_plain && !view_.has_outside_variables(object.flags))) return;
  if (!targets.empty() || missing_ == Missing::kAdded) name_variables(object);
}

const std::vector<uint32_t>& ReferenceNames::fields_of(const Listed& object) {
  const bool has_fields = view_.format().has_fields(object.flags);
  const bool is_by_shape = has_fields && view_.format().has_shapes;
  const auto [entry, is_new] =
      fields_.try_emplace(is_by_shape ? object.flags >> 32 << 1 | 1 : object.klass);
  if (is_new) try {
      const Address address(object.address);
      std::vector<uint32_t>& numbers = entry->second;
      if (has_fields) {
        for (const std::string& name : view_.values().field_names(address)) {
          numbers.push_back(name.starts_with('@') ? number_(name) : 0);
        }
      } else if (slots::is_imemo(object.flags, slots::kEnvironment)) {
        for (const std::string& name : locals_.names_in(Address(object.klass))) {
          numbers.push_back(number_(name));
        }
      } else {
        for (const Variable& member : view_.values().members(address)) {
          numbers.push_back(is_identifier(member.name) ? number_(member.name) : 0);
        }
      }
    } catch (const UnreadableMemory&) {
      entry->second.clear();  // as for the environment of a C function
    }
  return entry->second;
}

uint32_t ReferenceNames::name_of_symbol(const Listed& hash, Address symbol) try {
  const auto literal = [&] { return key_literal(view_.values().symbol_name(symbol).value_or("")); };
  if (std::ranges::binary_search(thread_variables_, Address(hash.address))) {
    return number_(fmt::format("Thread.current.thread_variable_get({})", literal()));
  }
  auto& [known, number] = symbols_[(symbol.value() >> 12) % symbols_.size()];
  if (known != symbol) {
    number = number_(fmt::format("[{}]", literal()));
    known = symbol;
  }
  return number;
} catch (const UnreadableMemory&) {
  return 0;
}

// Those that only a search of a table gives. An object that cannot be read keeps the names it has.
void ReferenceNames::name_variables(const Listed& object) try {
  const slots::Format& format = view_.format();
  const Address address(object.address);
  const auto type = static_cast<ValueType>(object.flags & kValueTypeMask);
  const bool is_module = type == ValueType::kClass || type == ValueType::kModule;
  const bool are_in_an_imemo = format.fields_kind != slots::kNoKind;
  std::vector<Variable> all;
  if (is_module ? !are_in_an_imemo
                : format.has_fields(object.flags) && format.fields_are_a_table(object.flags)) {
    all = view_.values().variables(address);
  } else if (!are_in_an_imemo && view_.has_outside_variables(object.flags)) {
    all = outside_variables(address);
  }
  hide_rubys_own(all);
  const auto append = [&](std::vector<Variable> more) {
    std::ranges::move(more, std::back_inserter(all));
  };
  if (is_module) append(view_.values().constants(address));
  if (type == ValueType::kData) {
    const std::string& name = view_.data_type(address, object.flags, object.data_type).name;
    const Objects& objects = view_.objects();
    if (name == "fiber") append(variables_of_fiber(objects.data(address)));
    if (name == "VM/thread") {
      const Address fiber = sample_thread(objects, objects.data(address)).root_fiber;
      if (view_.is_part_of_its_thread(fiber)) append(variables_of_fiber(fiber));
    }
  }
  if (all.empty()) return;

  std::unordered_map<Address, size_t> places;
  for (size_t at = 0; at < targets.size(); ++at) places.try_emplace(targets[at], at);
  for (const auto& [name, value] : all) {
    const auto place = places.find(value);
    if (place != places.end()) {
      if (notes[place->second].name == 0) notes[place->second] = {.name = number_(name)};
    } else if (missing_ == Missing::kAdded && value.value() != object.klass &&
               view_.objects().type_of(value) != ValueType::kNone) {
      targets.push_back(value);
      notes.push_back({.name = number_(name)});
    }
  }
} catch (const UnreadableMemory&) {
  return;
}

// Before Ruby 4.0 they are a count and the values.
std::vector<Variable> ReferenceNames::outside_variables(Address object) {
  const Objects& objects = view_.objects();
  const uint64_t flags = objects.number(object, 0);
  const Address place = view_.outside_variables(object, flags);
  if (!place) return {};
  if (view_.format().fields_kind != slots::kNoKind) return view_.values().variables(place);
  if (view_.format().fields_are_a_table(flags)) return {};
  std::vector<Variable> found;
  const auto count = objects.number<uint32_t>(place, 0);
  for (std::string& name : view_.values().field_names(object)) {
    if (found.size() == count) break;
    found.push_back({std::move(name), objects.pointer(place + 8 + found.size() * 8, 0)});
  }
  return found;
}

// Its locals, and the variables of its frames that no block has captured.
std::vector<Variable> ReferenceNames::variables_of_fiber(Address fiber) {
  if (!fiber) return {};
  std::vector<Variable> found = view_.values().fiber_locals(fiber);
  for (Variable& each : found) {
    each.name = fmt::format("Thread.current[{}]", key_literal(each.name));
  }
  for (const SampledFrame& frame : sample_fiber(view_.objects(), fiber).frames) try {
      if (!frame.iseq || (view_.objects().number(frame.environment, 0) & kIsInHeap) != 0) continue;
      for (const auto& [name, value] : locals_.own(frame.iseq, frame.environment)) {
        if (!view_.values().is_in_heap(value)) continue;
        found.push_back({name + " in " + backtraces_.place_of(frame).frame.function, value});
      }
    } catch (const Error&) {
      break;
    }
  return found;
}

const std::string& ReferenceNames::place_of_block(Address proc) {
  const Objects& objects = view_.objects();
  const Address code = objects.pointer(objects.data(proc), view_.layout().block_iseq);
  const auto [entry, is_new] = places_.try_emplace(code);
  if (const auto site = is_new ? backtraces_.site_of(proc) : std::nullopt;
      site && site->line != 0) {
    entry->second = fmt::format("{}:{}", site->file, site->line);
  }
  return entry->second;
}

}  // namespace biopsy::ruby
