#pragma once

#include "ruby/heap/listing/slots.h"

// All that the lister in a copy and biopsy have in common.
namespace biopsy::ruby {

// One object. In the lister's output its text follows, padded to whole words, and then the words of
// its references.
struct Listed {
  enum class Part : uint8_t { kObject, kRoot, kMoreReferences };

  uint64_t address = 0;
  uint64_t flags = 0;
  uint64_t klass = 0;  // or whatever an IMEMO has there
  uint64_t bytes = 0;
  uint64_t data_type = 0;        // the word of a wrapped struct that may describe it
  uint32_t length = UINT32_MAX;  // of a String, an Array or a Hash
  uint16_t words = 0;            // of references
  uint8_t text_bytes = 0;        // of the start of a String, or of a root's name
  Part part = Part::kObject;
};

struct ListingJob {
  static constexpr uint64_t kBufferWords = 16 << 10;  // each write has whole parts

  slots::Format format;
  uint64_t data_type = 0;  // an offset
  uint64_t text_bytes = 0;
  uint64_t descriptor = 0;
  uint64_t buffer = 0;

  uint64_t write = 0;
  uint64_t each_objects = 0;
  uint64_t reachable_from = 0;
  uint64_t reachable_from_root = 0;
  uint64_t memsize_of = 0;
};

}  // namespace biopsy::ruby
