#pragma once

#include <cstdint>
#include <span>

#include "arch/registers.h"
#include "target/kernel_threads.h"

// The forms in which the kernel gives a thread's registers to a sampler.
namespace biopsy::sampling {

// Those that perf events are asked for, as sample_regs_user has them.
uint64_t perf_register_mask();

// `values` has one for each bit of that mask.
Registers registers_from_perf(std::span<const uint64_t> values);

Registers registers_of_blocked(const KernelThread::State& state);

// Whether a stop found the thread asleep in a system call.
bool was_asleep(const Registers& stopped);

}  // namespace biopsy::sampling
