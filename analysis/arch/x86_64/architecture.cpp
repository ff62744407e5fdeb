#include "arch/x86_64/registers.h"

namespace biopsy::x86_64 {
namespace {

constexpr std::string_view kNames[] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp",    "rsp",     "r8",      "r9", "r10",
    "r11", "r12", "r13", "r14", "r15", "rip", "eflags", "fs_base", "gs_base", "cs", "ss"};
constexpr uint8_t kCall = Architecture::kCallNumber;
constexpr uint8_t kKernelOrder[] = {kR15,   kR14, kR13, kR12,    kRbp,    kRbx, kR11,  kR10, kR9,
                                    kR8,    kRax, kRcx, kRdx,    kRsi,    kRdi, kCall, kRip, kCs,
                                    kFlags, kRsp, kSs,  kFsBase, kGsBase, kDs,  kEs,   kFs,  kGs};
constexpr uint8_t kPreserved[] = {kRbx, kRbp, kR12, kR13, kR14, kR15};
constexpr uint8_t kCallArguments[] = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
constexpr uint8_t kSystemCallArguments[] = {kRdi, kRsi, kRdx, kR10, kR8, kR9};

constexpr Architecture::SystemCall kSystemCalls[] = {{0, "read"},
                                                     {1, "write"},
                                                     {7, "poll"},
                                                     {20, "writev"},
                                                     {23, "select"},
                                                     {42, "connect"},
                                                     {43, "accept"},
                                                     {44, "sendto"},
                                                     {45, "recvfrom"},
                                                     {46, "sendmsg"},
                                                     {47, "recvmsg"},
                                                     {61, "wait4"},
                                                     {73, "flock"},
                                                     {130, "rt_sigsuspend"},
                                                     {202, "futex"},
                                                     {219, "restart_syscall"},
                                                     {232, "epoll_wait"},
                                                     {247, "waitid"},
                                                     {270, "pselect6"},
                                                     {271, "ppoll"},
                                                     {281, "epoll_pwait"},
                                                     {288, "accept4"},
                                                     {426, "io_uring_enter"},
                                                     {441, "epoll_pwait2"}};

}  // namespace

const Architecture kArchitecture{.name = "x86-64",
                                 .register_names = kNames,
                                 .stack_pointer = kRsp,
                                 .frame_pointer = kRbp,
                                 .program_counter = kRip,
                                 .flags = kFlags,
                                 .thread_pointer = kFsBase,
                                 .result = kRax,
                                 .kernel_order = kKernelOrder,
                                 .preserved = kPreserved,
                                 .call_arguments = kCallArguments,
                                 .system_call_arguments = kSystemCallArguments,
                                 .red_zone_bytes = 128,
                                 .most_record_bytes = 0,
                                 .system_calls = kSystemCalls};

}  // namespace biopsy::x86_64
