#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/frame.h"
#include "target/debug_info.h"
#include "target/elf_file.h"
#include "target/target.h"

namespace biopsy {

// An executable or library as it is loaded. Its shape comes from the target's memory, so that it is
// known even when the file is gone; the file is opened only for names and lines.
class Module {
 public:
  struct Segment {
    Address start;
    uint64_t size = 0;
    uint64_t file_offset = 0;
    bool writable = false;
    bool executable = false;
  };

  // Reads the ELF headers at the start of `first`. Without any, the module has no segments.
  Module(const Target& target, Mapping first);

  const std::string& path() const { return first_.path; }
  const std::vector<Segment>& segments() const { return segments_; }
  const Segment* segment_at(Address address) const;

  // Its .eh_frame_hdr, or a null address.
  Address unwind_index() const { return unwind_index_; }

  // Null where the file cannot be read.
  const ElfFile* file() const;

  std::optional<Address> find_symbol(std::string_view name) const;

  // At least one frame: what is inlined at the instruction, innermost first, then the function
  // itself, under its symbol as the linker spells it. Files are empty where DWARF has none.
  std::vector<Frame> frames_at(Address instruction) const;

 private:
  const Target& target_;
  Mapping first_;
  uint64_t bias_ = 0;  // what loading added to the file's addresses
  std::vector<Segment> segments_;
  Address unwind_index_;
  mutable std::optional<std::unique_ptr<ElfFile>> file_;
  mutable std::unique_ptr<DebugInfo> debug_info_;
};

// The modules that a target had loaded when this was made, each read on first use.
class Modules {
 public:
  explicit Modules(const Target& target) : target_(target), mappings_(target.mappings()) {}

  // Null for an address in no module.
  const Module* at(Address address) const;

  const Module* executable() const { return at(target_.entry_point()); }
  const std::vector<Mapping>& mappings() const { return mappings_; }

 private:
  const Target& target_;
  std::vector<Mapping> mappings_;
  mutable std::deque<Module> loaded_;
};

}  // namespace biopsy
