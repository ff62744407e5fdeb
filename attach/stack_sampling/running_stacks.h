#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "attach/targets/local_process.h"

namespace biopsy::sampling {

// One thread of the process that is sampled.
struct SampledThread {
  int id = 0;
  std::string name;
  std::unique_ptr<KernelThread> kernel;

  // Time that has passed with no stack to charge it to, and goes to the next one.
  Duration owed{};
  std::optional<Duration> ran;  // on a processor, at the last look

  // Of its last sample, if that was a blocked one: the number of its turn, and the stack.
  std::optional<uint64_t> blocked_at_turn;
  Registers blocked_registers{};
  std::vector<std::byte> blocked_stack;
};

using SampledThreads = std::map<int, SampledThread>;

// A way to the stacks of threads that are not blocked.
class RunningStacks {
 public:
  using OnStack = std::function<void(SampledThread&, const Registers&, Address start,
                                     std::span<const std::byte> bytes)>;

  virtual ~RunningStacks() = default;

  // Whether each stack stands for one period of processor time.
  virtual bool keeps_time() const = 0;

  // After threads have come or gone.
  virtual void follow(const SampledThreads& /*threads*/) {}

  enum class Next : uint8_t { kCarryOn, kListThreads, kGiveUp };
  virtual Next collect(SampledThreads& threads, const OnStack& on_stack) = 0;

  virtual StackTap::Summary summary() const = 0;
};

// Null, with the cause and its remedy in `refusal`, where they are not allowed.
std::unique_ptr<RunningStacks> open_perf_stacks(int pid, const StackTap::Plan& plan,
                                                std::string& refusal);

// Throws Unsafe if even one stop is likely to be too long.
std::unique_ptr<RunningStacks> open_stopped_stacks(const LocalProcess& process,
                                                   const std::string& guardian,
                                                   const std::string& why_no_perf);

}  // namespace biopsy::sampling
