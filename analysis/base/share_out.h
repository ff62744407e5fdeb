#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <optional>

#include "base/error.h"
#include "base/worker.h"

namespace biopsy {

// Calls `work(from, to)` for each share of the numbers below `count`, on two threads if there is
// more than one. A share that ends in an Error on the other thread is done again on this one, since
// some targets can be read only through a debugger.
void share_out(size_t count, size_t share, const auto& work) {
  std::atomic<size_t> next = 0;
  const auto do_share = [&](size_t from) { work(from, std::min(from + share, count)); };
  const auto here = [&] {
    for (size_t from = 0; (from = next.fetch_add(share)) < count;) do_share(from);
  };
  if (count <= share) return here();
  std::optional<size_t> failed;
  run_together(here, [&] {
    for (size_t from = 0; !failed && (from = next.fetch_add(share)) < count;) {
      try {
        do_share(from);
      } catch (const Error&) {
        failed = from;
      }
    }
  });
  if (failed) do_share(*failed);
}

}  // namespace biopsy
