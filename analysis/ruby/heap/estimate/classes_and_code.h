#pragma once

#include "ruby/heap/estimate/word_scanner.h"

// Most of an application's heap is these, and the unused room in their tables is full of stale
// words. So only the entries in use are taken. Each appends to `words`, gives the bytes outside the
// slot, and throws UnreadableMemory.
namespace biopsy::ruby {

// Without its constants and variables, which have names. An included module gets only the tables
// that no earlier call has met, so those must come last.
uint64_t guess_module(HeapView& view, WordScanner& scanner, std::span<const uint64_t> slot,
                      std::vector<uint64_t>& words);

uint64_t guess_code(HeapView& view, WordScanner& scanner, Address code,
                    std::vector<uint64_t>& words);

// Of an rb_id_table. Nothing if there is none.
std::optional<uint64_t> guess_id_table(HeapView& view, WordScanner& scanner, Address table,
                                       std::vector<uint64_t>& words);

}  // namespace biopsy::ruby
