#include "target/injected_pages.h"

#include <sys/mman.h>

#include <utility>

#include "base/error.h"

namespace biopsy {
namespace {

Address map_pages(Injector& injector, Address mmap, size_t bytes, uint64_t protection) {
  constexpr uint64_t kNone = ~uint64_t{0};
  const uint64_t page =
      injector.call(mmap, {0, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, kNone, 0});
  if (page == kNone) throw Error("the process cannot map a page for our code.");
  return Address(page);
}

}  // namespace

InjectedPages::InjectedPages(Injector& injector, Address mmap, size_t code_pages)
    : injector_(injector),
      data_(map_pages(injector, mmap, kPageBytes, PROT_READ | PROT_WRITE)),
      code_(map_pages(injector, mmap, code_pages * kPageBytes, PROT_READ | PROT_EXEC)),
      code_capacity_(code_pages * kPageBytes) {}

Address InjectedPages::reserve(size_t bytes) {
  bytes += -bytes % sizeof(uint64_t);
  if (data_bytes_ + bytes > kPageBytes) throw std::logic_error("too much injected data");
  return data_ + std::exchange(data_bytes_, data_bytes_ + bytes);
}

Address InjectedPages::add(std::string_view bytes) {
  const size_t used = code_bytes_ + unwritten_.size();
  if (used + bytes.size() > code_capacity_) throw std::logic_error("too much injected code");
  unwritten_ += bytes;
  return code_ + used;
}

Address InjectedPages::add_code(std::string_view code) {
  add(std::string(-(code_bytes_ + unwritten_.size()) % sizeof(uint64_t), '\0'));
  return add(code);
}

void InjectedPages::write() {
  injector_.write(code_ + code_bytes_, unwritten_);
  code_bytes_ += std::exchange(unwritten_, {}).size();
}

}  // namespace biopsy
