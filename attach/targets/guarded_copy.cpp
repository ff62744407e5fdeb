#include "attach/targets/guarded_copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"

namespace biopsy {

using guardian::Kind;
using guardian::Message;

GuardedCopy::GuardedCopy(const std::string& executable, Descriptor turn, CodeReader read_code,
                         Monitor& monitor)
    : turn_(std::move(turn)),
      guardian_(executable),
      read_code_(std::move(read_code)),
      monitor_(monitor) {}

void GuardedCopy::begin(const Message& request) {
  Message answer = ask(request);
  pause_ = answer.take<Duration>();
  pid_ = answer.take<int>();
  threads_ = answer.take<std::vector<Thread>>();
  memory_ = Descriptor(open(proc::path(pid_, "mem").c_str(), O_RDONLY | O_CLOEXEC));
}

Message GuardedCopy::ask(const Message& request) {
  return guardian_.request(request, monitor_, [&](Message& event) -> std::optional<Message> {
    if (event.kind() == Kind::kBreakpoint) {
      return Message(Kind::kDone, read_code_(event.take<Address>()));
    }
    output_->write(event.take_view());
    return std::nullopt;
  });
}

// process_vm_readv pins each page, which ends its sharing with the target: reading a whole heap
// that way would double it. The file does not, but only the call tells why a read has failed.
size_t GuardedCopy::read_some(Address address, std::span<std::byte> into) const {
  const auto at = static_cast<off_t>(address.value());
  size_t count = std::max<ssize_t>(pread(memory_.number(), into.data(), into.size(), at), 0);
  count += proc::read_memory(pid_, address + count, into.subspan(count));
  if (count < into.size() && errno == ESRCH)
    guardian_.request(Message(Kind::kExplainDeath), monitor_);
  return count;
}

Address GuardedCopy::map(uint64_t bytes, uint64_t protection) {
  return ask(Message(Kind::kAllocate, bytes, protection)).take<Address>();
}

Address GuardedCopy::allocate(size_t bytes) {
  return map(bytes, PROT_READ | PROT_WRITE);
}

void GuardedCopy::write(Address address, std::string_view bytes) {
  ask(Message(Kind::kWrite, address, bytes));
}

uint64_t GuardedCopy::call(int thread, Address function, const std::vector<uint64_t>& arguments) {
  return ask(Message(Kind::kCall, thread, function, arguments)).take<uint64_t>();
}

Copy::Progress GuardedCopy::run() {
  monitor_.check();
  return ask(Message(Kind::kRun)).take<Progress>();
}

void GuardedCopy::interrupt(int thread) {
  ask(Message(Kind::kInterrupt, thread));
}

Address GuardedCopy::bind(Address function, const std::vector<Operand>& arguments) {
  const std::string code = machine::code_to_call(function, arguments);
  const Address address = map(code.size(), PROT_READ | PROT_EXEC);
  write(address, code);
  return address;
}

std::string GuardedCopy::redirect(Address function, Address replacement) {
  const std::string code = machine::code_to_jump(replacement);
  std::string original = read_bytes(function, code.size());
  write(function, code);
  return original;
}

int GuardedCopy::open_output(Sink& sink) {
  output_ = &sink;
  return ask(Message(Kind::kOpenOutput)).take<int>();
}

}  // namespace biopsy
