#include "attach/targets/guarded_injector.h"

#include "attach/arch/machine.h"

namespace biopsy {

using guardian::Message;

std::optional<uint64_t> GuardedInjector::ask_to_call(Address stack_pointer, Address function,
                                                     const std::vector<uint64_t>& arguments) {
  auto answer = guardian_.request(
      guardian::CallInPlace{subject_, stack_pointer, function, arguments}, monitor_);
  pause_ += answer.pause;
  return answer.value;
}

uint64_t GuardedInjector::call(Address function, const std::vector<uint64_t>& arguments) {
  return ask_to_call({}, function, arguments).value();
}

bool GuardedInjector::call_if_at(Address stack_pointer, Address function,
                                 const std::vector<uint64_t>& arguments) {
  return ask_to_call(stack_pointer, function, arguments).has_value();
}

Registers GuardedInjector::main_thread() {
  auto answer = guardian_.request(guardian::LookAtMainThread{subject_}, monitor_);
  pause_ += answer.pause;
  return answer.value;
}

void GuardedInjector::write(Address address, std::string_view bytes) {
  pause_ += guardian_.request(guardian::WriteInPlace{subject_, address, bytes}, monitor_).pause;
}

std::string GuardedInjector::compile(const Routine& routine) const {
  return machine::code_of(routine);
}

void GuardedInjector::start_draining(int descriptor) {
  guardian_.request(guardian::StartSpool{subject_, descriptor}, monitor_);
}

void GuardedInjector::finish_draining(Sink& out) {
  guardian_.request(guardian::ReplaySpool{}, monitor_, [&](Message& piece) {
    out.write(piece.take_view());
    return std::nullopt;
  });
}

}  // namespace biopsy
