#pragma once

#include "attach/allocation_hooks/shared.h"
#include "base/io/descriptor.h"

namespace biopsy::agent {

// Our side of the memory that is shared with the agent. The target keeps its mapping for good, so
// the pages are given back when this goes; the zeros that then show there make the agent inert.
class SharedFile {
 public:
  explicit SharedFile(Descriptor file);
  SharedFile(const SharedFile&) = delete;
  ~SharedFile();

  // The target can write anything there at any time.
  Shared& shared() const { return *shared_; }

  // Takes the pages now and on our account, so that the target never has to.
  void allocate() const;

 private:
  Descriptor file_;
  Shared* shared_;
};

}  // namespace biopsy::agent
