#pragma once

#include <memory>

#include "findings/leak_hunt.h"
#include "heap/heap.h"

namespace biopsy {

// The digests so far, and the one heap that is whole: the newest, until another is due.
class Snapshots {
 public:
  explicit Snapshots(Monitor& monitor) : monitor_(monitor) {}

  size_t count() const { return digests_.size(); }
  const std::vector<HeapDigest>& digests() const { return digests_; }
  const std::shared_ptr<Heap>& newest() const { return newest_; }
  Duration elapsed() const { return digests_.back().taken_at - digests_.front().taken_at; }

  void make_room() { newest_.reset(); }
  void add(std::shared_ptr<Heap> heap, Duration taken_at, WithSites sites = WithSites::kYes);
  void drop_last_but_one();

  std::vector<LeakSuspect> suspects(Spacing spacing) const;
  LeakHunt judge(Spacing spacing) const;

 private:
  Monitor& monitor_;
  std::vector<HeapDigest> digests_;
  std::shared_ptr<Heap> newest_;
  HeapOrigin origin_;
  uint64_t skipped_lines_ = 0;
};

}  // namespace biopsy
