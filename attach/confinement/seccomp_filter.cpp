#include "attach/confinement/seccomp_filter.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

namespace biopsy {
namespace {

uint32_t compute(uint16_t operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case BPF_ADD:
      return a + b;
    case BPF_SUB:
      return a - b;
    case BPF_MUL:
      return a * b;
    case BPF_DIV:
      return a / b;
    case BPF_AND:
      return a & b;
    case BPF_OR:
      return a | b;
    case BPF_XOR:
      return a ^ b;
    case BPF_LSH:
      return a << (b & 31);
    case BPF_RSH:
      return a >> (b & 31);
    default:
      return 0 - a;
  }
}

bool holds(uint16_t test, uint32_t a, uint32_t b) {
  return test == BPF_JEQ   ? a == b
         : test == BPF_JGT ? a > b
         : test == BPF_JGE ? a >= b
                           : (a & b) != 0;
}

// Classic BPF. The kernel has verified the program, and its jumps only go forwards.
uint32_t run_filter(const SeccompFilter& filter, const seccomp_data& data) {
  const auto words = std::bit_cast<std::array<uint32_t, sizeof data / 4>>(data);
  std::array<uint32_t, BPF_MEMWORDS> scratch{};
  uint32_t a = 0;
  uint32_t x = 0;
  for (size_t at = 0; at < filter.size(); ++at) {
    const sock_filter& step = filter[at];
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
    const uint16_t mode = BPF_MODE(step.code);
    switch (BPF_CLASS(step.code)) {
      case BPF_LD:
      case BPF_LDX:
        (BPF_CLASS(step.code) == BPF_LD ? a : x) = mode == BPF_ABS   ? words.at(step.k / 4)
                                                   : mode == BPF_MEM ? scratch.at(step.k)
                                                   : mode == BPF_LEN ? sizeof data
                                                                     : step.k;
        break;
      case BPF_ST:
      case BPF_STX:
        scratch.at(step.k) = BPF_CLASS(step.code) == BPF_ST ? a : x;
        break;
      case BPF_ALU:
        if (BPF_OP(step.code) == BPF_DIV && operand == 0) return SECCOMP_RET_KILL_THREAD;
        a = compute(BPF_OP(step.code), a, operand);
        break;
      case BPF_JMP:
        at += BPF_OP(step.code) == BPF_JA            ? step.k
              : holds(BPF_OP(step.code), a, operand) ? step.jt
                                                     : step.jf;
        break;
      case BPF_RET:
        return BPF_RVAL(step.code) == BPF_A ? a : step.k;
      default:
        (BPF_MISCOP(step.code) == BPF_TAX ? x : a) = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
    }
  }
  return SECCOMP_RET_KILL_PROCESS;
}

}  // namespace

std::optional<std::vector<SeccompFilter>> read_seccomp_filters(int thread) {
  std::vector<SeccompFilter> filters;
  for (;;) {
    SeccompFilter filter(BPF_MAXINSNS);
    const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, filters.size(), filter.data());
    if (length < 0) return errno == ENOENT ? std::optional(filters) : std::nullopt;
    filter.resize(length);
    filters.push_back(std::move(filter));
  }
}

uint32_t seccomp_action(std::span<const SeccompFilter> filters, const machine::SystemCall& call,
                        Address instruction) {
  seccomp_data data{static_cast<int>(call.number), machine::audit_architecture(),
                    instruction.value()};
  std::copy(call.arguments.begin(), call.arguments.end(), data.args);
  // The sternest action wins, and it is the lowest as a signed number.
  auto action = static_cast<int32_t>(SECCOMP_RET_ALLOW);
  for (const SeccompFilter& filter : filters) {
    action =
        std::min(action, static_cast<int32_t>(run_filter(filter, data) & SECCOMP_RET_ACTION_FULL));
  }
  return action;
}

}  // namespace biopsy
