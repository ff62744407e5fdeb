#include "crystal/heap/cell_listing.h"

#include "base/text.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {

CellListing::CellListing(const Findings& findings, bool with_strings, Monitor& monitor)
    : memory_(findings.memory),
      cells_(findings.cells),
      identities_(findings.identities),
      with_strings_(with_strings),
      describer_(findings),
      root_sets_(describer_.root_sets()) {
  // The types are asked for first, and only describing everything finds them.
  for (CellId cell = 0; cell < cells_.count(); ++cell) {
    if (cell % (1 << 16) == 0) monitor.check();
    describer_.describe(cell, object_);
  }
  for (const Hold& hold : findings.holds) {
    if (!hold.stack) continue;
    describer_.describe_stack(hold);
    stacks_.push_back(&hold);
  }
  unnamed_objects_ = describer_.unnamed_objects();
}

Address CellListing::address(NodeId node) const {
  const Hold* stack = stack_of(node);
  return stack != nullptr ? stack->stack : cells_.address(node, cells_.block_number(node));
}

HeapListing::Entry CellListing::open(NodeId node) {
  node_ = node;
  if (const Hold* stack = stack_of(node)) {
    object_ = describer_.describe_stack(*stack);
    links_ = stack->links;
  } else {
    if (node < cells_.first_of(block_) || node >= cells_.first_of(block_ + 1)) {
      block_ = cells_.block_number(node);
    }
    object_ = {.address = cells_.address(node, block_),
               .bytes = cells_.blocks().all()[block_].object_bytes};
    describer_.describe(node, object_);
    links_ = cells_.links(node);
  }
  object_.text = prefix_of(object_.text, kMostNameBytes);
  const bool has_value = object_.kind == ObjectKind::kString && with_strings_;
  return {object_, has_value ? object_.length : object_.text.size(), links_.size()};
}

NodeId CellListing::target(size_t reference) const {
  const Hold* stack = stack_of(node_);
  const Link link = links_[reference];
  return stack != nullptr ? describer_.held_by(*stack, link) : link.target;
}

HeapListing::Note CellListing::note(size_t reference) const {
  if (stack_of(node_) != nullptr) return {.is_guess = true};
  const char* name = describer_.field_name(node_, links_[reference]);
  return {name != nullptr ? name : "", identities_.is_guess(node_, links_[reference])};
}

std::string_view CellListing::text(size_t from, size_t bytes) {
  constexpr size_t kWindowBytes = 1 << 16;
  if (object_.kind != ObjectKind::kString) return object_.text.substr(from, bytes);
  const Address start = object_.address + sizeof(StringHeader) + from;
  if (start < in_window_.start || start + bytes > in_window_.end) {
    window_.resize(std::max({window_.size(), bytes, kWindowBytes}));
    const size_t count = memory_.read_some(start, std::as_writable_bytes(std::span(window_)));
    in_window_ = {start, start + count};
    if (count < bytes) throw UnreadableMemory(in_window_.end);
  }
  return std::string_view(window_).substr(start - in_window_.start, bytes);
}

}  // namespace biopsy::crystal
