#include "arch/aarch64/registers.h"

namespace biopsy::aarch64 {
namespace {

constexpr std::string_view kNames[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",   "x10",  "x11",
    "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",  "x22",  "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "cpsr", "tpidr"};

constexpr auto kInOrder = [] {
  std::array<uint8_t, kFlags + 1> numbers{};
  for (size_t number = 0; number < numbers.size(); ++number) numbers[number] = number;
  return numbers;
}();

constexpr Architecture::SystemCall kSystemCalls[] = {
    {22, "epoll_pwait"},    {32, "flock"},
    {63, "read"},           {64, "write"},
    {66, "writev"},         {72, "pselect6"},
    {73, "ppoll"},          {95, "waitid"},
    {98, "futex"},          {128, "restart_syscall"},
    {133, "rt_sigsuspend"}, {202, "accept"},
    {203, "connect"},       {206, "sendto"},
    {207, "recvfrom"},      {211, "sendmsg"},
    {212, "recvmsg"},       {242, "accept4"},
    {260, "wait4"},         {426, "io_uring_enter"},
    {441, "epoll_pwait2"}};

}  // namespace

const Architecture kArchitecture{.name = "arm64",
                                 .register_names = kNames,
                                 .stack_pointer = kSp,
                                 .frame_pointer = kFp,
                                 .program_counter = kPc,
                                 .flags = kFlags,
                                 .thread_pointer = kTpidr,
                                 .result = kX0,
                                 .link = kLr,
                                 .kernel_order = kInOrder,
                                 .preserved = std::span(kInOrder).subspan(kX19, kLr - kX19),
                                 .call_arguments = std::span(kInOrder).first(6),
                                 .system_call_arguments = std::span(kInOrder).first(6),
                                 .red_zone_bytes = 0,
                                 .most_record_bytes = 4096,
                                 .system_calls = kSystemCalls};

}  // namespace biopsy::aarch64
