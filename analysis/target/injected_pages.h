#pragma once

#include <string>

#include "target/injector.h"

namespace biopsy {

// A page of code and a page of data in a target. They are never unmapped, since nothing can tell
// when the last thread has left them.
class InjectedPages {
 public:
  static constexpr size_t kPageBytes = 4096;

  // `mmap` is the target's own.
  InjectedPages(Injector& injector, Address mmap, size_t code_pages = 1);

  Injector& injector() const { return injector_; }

  // Zeroed and writable.
  Address reserve(size_t bytes = sizeof(uint64_t));

  // Read-only, and in the target only after write().
  Address add(std::string_view bytes);
  Address add_code(std::string_view code);
  Address add(const Injector::Routine& routine) { return add_code(injector_.compile(routine)); }
  Address add_text(const std::string& text) { return add({text.c_str(), text.size() + 1}); }
  Address add_word(Address word) { return add(bytes_of(word)); }
  void write();

  static std::string bytes_of(Address word) {
    return {reinterpret_cast<const char*>(&word), sizeof word};
  }

 private:
  Injector& injector_;
  Address data_;
  Address code_;
  size_t code_capacity_;
  size_t data_bytes_ = 0;
  size_t code_bytes_ = 0;
  std::string unwritten_;
};

}  // namespace biopsy
