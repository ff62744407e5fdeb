#include "attach/procfs/pages.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "attach/procfs/proc.h"

namespace biopsy::proc {
namespace {

class Pages : public ProcessPages {
 public:
  Pages(Descriptor memory, Descriptor map) : memory_(std::move(memory)), map_(std::move(map)) {}

  // process_vm_readv would pin each page, and so give a forked worker its own copy of it.
  size_t read_some(Address address, std::span<std::byte> into) const override {
    const auto at = static_cast<off_t>(address.value());
    return std::max<ssize_t>(pread(memory_.number(), into.data(), into.size(), at), 0);
  }

  uint64_t resident_bytes(Address start, uint64_t bytes) override {
    uint64_t resident = 0;
    for (uint64_t at = start.value(), end = at + bytes; at < end;) {
      const uint64_t next = std::min(end, (at / page_bytes_ + 1) * page_bytes_);
      if (is_present(at / page_bytes_)) resident += next - at;
      at = next;
    }
    return resident;
  }

 private:
  bool is_present(uint64_t page) {
    if (page / entries_.size() != block_) {
      block_ = page / entries_.size();
      const auto at = static_cast<off_t>(block_ * sizeof entries_);
      if (pread(map_.number(), entries_.data(), sizeof entries_, at) <= 0) entries_.fill(0);
    }
    return entries_[page % entries_.size()] >> 63 != 0;
  }

  Descriptor memory_, map_;
  uint64_t page_bytes_ = sysconf(_SC_PAGESIZE);
  uint64_t block_ = UINT64_MAX;
  std::array<uint64_t, 512> entries_{};
};

}  // namespace

std::unique_ptr<ProcessPages> open_pages(int pid) {
  Descriptor memory(open(path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory) return nullptr;
  Descriptor map(open(path(pid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
  if (!map) return nullptr;
  return std::make_unique<Pages>(std::move(memory), std::move(map));
}

}  // namespace biopsy::proc
