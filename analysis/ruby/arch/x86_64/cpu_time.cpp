#include "ruby/cpu_time/machine.h"

#include <cstring>
#include <string_view>

#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kLongestFunction = 48;

bool consume(std::string_view& code, std::string_view instruction) {
  if (!code.starts_with(instruction)) return false;
  code.remove_prefix(instruction.size());
  return true;
}

template <typename T>
bool consume_number(std::string_view& code, T& number) {
  if (code.size() < sizeof number) return false;
  std::memcpy(&number, code.data(), sizeof number);
  code.remove_prefix(sizeof number);
  return true;
}

// mov objspace(%rax),%rax; movzbl or mov byte(%rax),%eax; shr $5,%al or %eax; and $1,%eax
std::optional<CollectorFlag> match(std::string_view code) {
  int32_t objspace = 0;
  int8_t byte = 0;
  const bool matches = consume(code, "\x48\x8b\x80") && consume_number(code, objspace) &&
                       (consume(code, "\x0f\xb6\x40") || consume(code, "\x8b\x40")) &&
                       consume_number(code, byte) &&
                       (consume(code, "\xc0\xe8\x05") || consume(code, "\xc1\xe8\x05")) &&
                       consume(code, "\x83\xe0\x01");
  if (!matches) return std::nullopt;
  return CollectorFlag{.objspace = objspace, .byte = byte, .mask = 1 << 5};
}

std::optional<CollectorFlag> decode_collector_flag(const Memory& memory, Address rb_during_gc) {
  const CopiedMemory function(memory, rb_during_gc, kLongestFunction);
  for (std::string_view code = function.bytes(); !code.empty(); code.remove_prefix(1)) {
    if (const auto flag = match(code)) return flag;
  }
  return std::nullopt;
}

// mov count(%rax),%rax; perhaps add $8,%rsp or pop %rbp; ret
std::optional<int32_t> decode_collection_count(const Memory& memory, Address rb_gc_count) {
  const CopiedMemory function(memory, rb_gc_count, kLongestFunction);
  for (std::string_view rest = function.bytes(); !rest.empty(); rest.remove_prefix(1)) {
    std::string_view code = rest;
    int32_t count = 0;
    if (consume(code, "\x48\x8b\x80") && consume_number(code, count) &&
        (consume(code, "\xc3") || consume(code, "\x48\x83\xc4\x08\xc3") ||
         consume(code, "\x5d\xc3"))) {
      return count;
    }
  }
  return std::nullopt;
}

}  // namespace

const Machine kX86_64{decode_collector_flag, decode_collection_count, 0x2d0};

}  // namespace biopsy::ruby
