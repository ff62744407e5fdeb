#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/io/sink.h"
#include "runtime/runtime.h"

namespace biopsy {

class Heap;
class HeapGraph;
struct HeapColumns;

inline constexpr uint32_t kWholeStrings = UINT32_MAX;  // as HeapColumns::text_bytes

struct DumpOptions {
  bool collect_first = false;
  bool free_slots_too = false;
  bool in_place = false;
  std::string symbols_file;
  Duration patience = std::chrono::seconds(20);  // for the runtime to reach a safe point
};

struct DumpResult {
  Duration pause{};
  uint64_t objects = 0;
};

struct TakenHeap {
  std::shared_ptr<Heap> heap;
  Duration pause{};
};

enum class Contents : bool { kWhole, kRedacted };

HeapColumns columns_to_save(Contents contents);

struct HeapReader : AbilityTexts {
  static constexpr std::string_view kJob = "read its heap";
  virtual ~HeapReader() = default;

  virtual TakenHeap read_heap(Target&, const DumpOptions&, const HeapColumns&, Monitor&) const = 0;

  // Writes a dump. Unless it is overridden, that goes through read_heap().
  virtual DumpResult save_heap(Target&, const DumpOptions&, Contents, Sink&, Monitor&) const;

  // Throws what read_heap() would before it stops the target, and runs nothing in it. `check_copy`
  // stands for making a copy. Gives the way in words: "through a copy".
  struct Way {
    std::string_view words = "through a copy";
    Duration expected_pause{};
  };
  virtual Way check_heap(Target&, const std::function<Duration()>& check_copy) const {
    return {.expected_pause = check_copy()};
  }

  // Whether the runtime's own code lists the objects. Otherwise memory is only read.
  virtual bool runs_code_for_heap() const { return false; }

  // Whether another of our commands has mapped this for its own ends.
  virtual bool is_biopsys(const Mapping&) const { return false; }

  // Whether objects of this type count memory as theirs that they only point to.
  virtual bool claims_others_memory(std::string_view /*type*/) const { return false; }

  // The room between objects, for a heap whose origin does not say how large it is.
  virtual uint64_t free_slot_bytes(const HeapGraph&) const { return 0; }
};

// Each checks first that the heap can be taken in that way.
TakenHeap take_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                    const HeapColumns& columns, Monitor& monitor);
DumpResult save_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                     Contents contents, Sink& out, Monitor& monitor);

}  // namespace biopsy
