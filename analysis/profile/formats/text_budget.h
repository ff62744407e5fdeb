#pragma once

#include "base/error.h"
#include "base/frame.h"

namespace biopsy {

// Where a file refers to names by number, a few bytes can ask for a copy of a long one.
class TextBudget {
 public:
  void spend(const Frame& frame) {
    spent_ += sizeof frame + frame.function.size() + frame.file.size();
    if (spent_ > size_t{1} << 30) throw Error("the names of its frames take more than 1 GiB");
  }

 private:
  size_t spent_ = 0;
};

}  // namespace biopsy
