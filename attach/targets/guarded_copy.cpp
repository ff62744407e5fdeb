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

void GuardedCopy::adopt(guardian::CopyMade made) {
  pause_ = made.pause;
  pid_ = made.pid;
  threads_ = std::move(made.threads);
  memory_ = Descriptor(open(proc::path(pid_, "mem").c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<Message> GuardedCopy::on_event(Message& event) {
  if (event.kind() == Kind::kBreakpoint)
    return Message(Kind::kDone, read_code_(event.take<Address>()));
  is_taking_output_ = true;  // it stays so if that fails, as the request is then left open
  output_->write(event.take_view());
  is_taking_output_ = false;
  return std::nullopt;
}

// process_vm_readv pins each page, which ends its sharing with the target: reading a whole heap
// that way would double it. The file does not, but only the call tells why a read has failed.
size_t GuardedCopy::read_some(Address address, std::span<std::byte> into) const {
  const auto at = static_cast<off_t>(address.value());
  size_t count = std::max<ssize_t>(pread(memory_.number(), into.data(), into.size(), at), 0);
  count += proc::read_memory(pid_, address + count, into.subspan(count));
  // The request whose output is being taken will tell of the death by itself.
  if (count < into.size() && errno == ESRCH && !is_taking_output_) {
    const std::lock_guard one_reader_at_a_time(explaining_);
    Monitor silent;
    guardian_.request(guardian::ExplainDeath{}, silent);
  }
  return count;
}

uint64_t GuardedCopy::anonymous_bytes() const {
  return proc::status(pid_).number("RssAnon").value_or(0) * 1024;
}

Address GuardedCopy::map(uint64_t bytes, uint64_t protection) {
  return ask(guardian::Allocate{bytes, protection});
}

Address GuardedCopy::allocate(size_t bytes) {
  return map(bytes, PROT_READ | PROT_WRITE);
}

void GuardedCopy::write(Address address, std::string_view bytes) {
  ask(guardian::Write{address, bytes});
}

uint64_t GuardedCopy::call(int thread, Address function, const std::vector<uint64_t>& arguments) {
  return ask(guardian::Call{thread, function, arguments});
}

Copy::Progress GuardedCopy::run() {
  monitor_.check();
  return ask(guardian::Run{});
}

void GuardedCopy::interrupt(int thread) {
  ask(guardian::Interrupt{thread});
}

Address GuardedCopy::place_code(std::string_view code) {
  const Address address = map(code.size(), PROT_READ | PROT_EXEC);
  write(address, code);
  return address;
}

Address GuardedCopy::bind(Address function, const std::vector<Operand>& arguments) {
  return place_code(machine::code_to_call(function, arguments));
}

std::string GuardedCopy::redirect(Address function, Address replacement) {
  const std::string code = machine::code_to_jump(replacement);
  std::string original = read_bytes(function, code.size());
  write(function, code);
  return original;
}

int GuardedCopy::open_output(Sink& sink) {
  output_ = &sink;
  return ask(guardian::OpenOutput{});
}

}  // namespace biopsy
