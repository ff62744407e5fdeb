#include "attach/targets/guarded_injector.h"

#include "attach/arch/machine.h"

namespace biopsy {

using guardian::Kind;
using guardian::Message;

std::optional<uint64_t> GuardedInjector::ask_to_call(Address stack_pointer, Address function,
                                                     const std::vector<uint64_t>& arguments) {
  Message answer = guardian_.request(
      Message(Kind::kCallInPlace, subject_, stack_pointer, function, arguments), monitor_);
  pause_ += answer.take<Duration>();
  return answer.take<std::optional<uint64_t>>();
}

uint64_t GuardedInjector::call(Address function, const std::vector<uint64_t>& arguments) {
  return ask_to_call({}, function, arguments).value();
}

bool GuardedInjector::call_if_at(Address stack_pointer, Address function,
                                 const std::vector<uint64_t>& arguments) {
  return ask_to_call(stack_pointer, function, arguments).has_value();
}

Registers GuardedInjector::main_thread() {
  Message answer = guardian_.request(Message(Kind::kLookAtMainThread, subject_), monitor_);
  pause_ += answer.take<Duration>();
  return answer.take<Registers>();
}

void GuardedInjector::write(Address address, std::string_view bytes) {
  pause_ += guardian_.request(Message(Kind::kWriteInPlace, subject_, address, bytes), monitor_)
                .take<Duration>();
}

std::string GuardedInjector::compile(const Routine& routine) const {
  return machine::code_of(routine);
}

void GuardedInjector::start_draining(int descriptor) {
  guardian_.request(Message(Kind::kStartSpool, subject_, descriptor), monitor_);
}

void GuardedInjector::finish_draining(Sink& out) {
  guardian_.request(Message(Kind::kReplaySpool), monitor_, [&](Message& piece) {
    out.write(piece.take_view());
    return std::nullopt;
  });
}

}  // namespace biopsy
