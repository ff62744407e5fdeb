#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/frame.h"
#include "target/symbols/debug_info.h"
#include "target/symbols/elf_file.h"
#include "target/target.h"
#include "target/unwind/frame_index.h"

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
  Processor processor() const { return target_.processor(); }
  const std::vector<Segment>& segments() const { return segments_; }
  const Segment* segment_at(Address address) const;
  Address loaded_at(uint64_t address_in_file) const { return Address(bias_ + address_in_file); }

  // Its .eh_frame_hdr, or a null address.
  Address unwind_index() const { return unwind_index_; }

  // Where a module has no such index: its .eh_frame, and a table made from that on first use.
  Address unwind_frames() const { return Address(bias_ + frame_index().frames); }
  const FrameIndex& frame_index() const;

  // In order, from either table, so it needs no symbols.
  std::vector<Address> function_starts() const;

  // Whether `other` holds the same code, going by its build id, or else by the code itself.
  bool is_twin(const ElfFile& other) const;
  void replace_file(std::unique_ptr<ElfFile> twin);

  // The very file that is loaded. Null where it cannot be read.
  const ElfFile* loaded_file() const;

  // The best one for names and lines, which may be a separate file that has no code.
  const ElfFile* file() const;

  std::optional<Address> find_symbol(std::string_view name) const;

  // At least one frame: what is inlined at the instruction, innermost first, then the function
  // itself, under its symbol as the linker spells it. Files are empty where DWARF has none.
  std::vector<Frame> frames_at(Address instruction) const;

  // Where each of those functions is defined, under the name that DWARF gives it. Empty where DWARF
  // has none.
  std::vector<Frame> definitions_at(Address instruction) const;

 private:
  // Needs the file.
  const DebugInfo& debug_info() const;

  const Target& target_;
  Mapping first_;
  uint64_t bias_ = 0;  // what loading added to the file's addresses
  std::vector<Segment> segments_;
  Address unwind_index_;
  mutable std::optional<std::unique_ptr<ElfFile>> loaded_file_;
  mutable std::optional<std::unique_ptr<ElfFile>> debug_file_;
  mutable std::unique_ptr<DebugInfo> debug_info_;
  mutable std::optional<FrameIndex> frame_index_;
};

// The modules that a target had loaded when this was made, each read on first use.
class Modules {
 public:
  // `symbols_file`, unless empty, gives the names and lines of the executable or of a library.
  // Throws unless it is an unstripped twin of one.
  explicit Modules(const Target& target, const std::string& symbols_file = {})
      : Modules(target, std::make_shared<const std::vector<Mapping>>(target.mappings()),
                symbols_file) {}
  Modules(const Target& target, std::shared_ptr<const std::vector<Mapping>> mappings,
          const std::string& symbols_file = {})
      : target_(target), mappings_(std::move(mappings)) {
    if (!symbols_file.empty()) use_symbols_file(symbols_file);
  }

  // Null for an address in no module.
  const Module* at(Address address) const;

  Processor processor() const { return target_.processor(); }
  const Module* executable() const { return at(target_.entry_point()); }
  const std::vector<Mapping>& mappings() const { return *mappings_; }

 private:
  void use_symbols_file(const std::string& path);

  const Target& target_;
  std::shared_ptr<const std::vector<Mapping>> mappings_;
  mutable std::deque<Module> loaded_;
};

}  // namespace biopsy
