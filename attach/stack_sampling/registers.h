#pragma once

#include <cstdint>
#include <span>

#include "arch/registers.h"
#include "target/kernel_threads.h"

// The forms in which the kernel gives a thread's registers to a sampler.
namespace biopsy::sampling {

// `values` has one for each bit of machine::perf_register_mask().
Registers registers_from_perf(std::span<const uint64_t> values);

Registers registers_of_blocked(const KernelThread::State& state);

}  // namespace biopsy::sampling
