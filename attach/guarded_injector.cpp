#include "attach/guarded_injector.h"

#include "attach/machine.h"

namespace biopsy {

using guardian::Kind;
using guardian::Message;

uint64_t GuardedInjector::call(Address function, const std::vector<uint64_t>& arguments) {
  Message answer =
      guardian_.request(Message(Kind::kCallInPlace, subject_, function, arguments), monitor_);
  pause_ += answer.take<Duration>();
  return answer.take<uint64_t>();
}

void GuardedInjector::write(Address address, std::string_view bytes) {
  pause_ += guardian_.request(Message(Kind::kWriteInPlace, subject_, address, bytes), monitor_)
                .take<Duration>();
}

std::string GuardedInjector::compile(const Routine& routine) const {
  return machine::code_of(routine);
}

void GuardedInjector::start_draining(int data_descriptor, int signal_descriptor) {
  guardian_.request(Message(Kind::kStartSpool, subject_, data_descriptor, signal_descriptor),
                    monitor_);
}

void GuardedInjector::finish_draining(Sink& out) {
  guardian_.request(Message(Kind::kReplaySpool), monitor_, [&](Message& piece) {
    out.write(piece.take_view());
    return std::nullopt;
  });
}

}  // namespace biopsy
