#pragma once

#include <string>
#include <vector>

#include "base/io/descriptor.h"
#include "target/crash/signal_frames.h"
#include "target/target.h"

namespace biopsy {

// What an ELF core says of itself. Every figure in it is untrusted.
struct CoreFile {
  struct Segment {
    Mapping range;  // without a path
    uint64_t offset = 0;
    uint64_t stored_bytes = 0;  // the rest is in the mapped file, or was never touched
  };

  // Throws an Error that names what the file is instead, or what it lacks.
  explicit CoreFile(const std::string& path);

  Descriptor file;
  Processor processor = kOwnProcessor;
  uint64_t page_bytes = 4096;
  uint64_t bytes = 0;
  uint64_t expected_bytes = 0;
  std::vector<Segment> segments;  // in address order
  std::vector<Mapping> files;     // likewise, without permissions
  std::vector<Thread> threads;    // the main thread first
  Address entry_point;
  Address vdso;
  int pid = 0;
  std::string command_line;  // its start
  Signal signal;             // that ended the process, or at which a debugger had stopped it
  int signalled_thread = 0;
  bool is_from_debugger = false;
};

// Reads until `into` is full or the file ends.
size_t read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> into);

}  // namespace biopsy
