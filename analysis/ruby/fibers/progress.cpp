#include "ruby/fibers/progress.h"

#include <algorithm>

#include "heap/graph/hash.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostFrameBytes = 1024;
constexpr uint64_t kMostCodeWords = 2048;
constexpr int kDeepestFetch = 2;  // methods between a worker's loop and its queue

}  // namespace

void Progress::describe(const SampledFiber& sampled, Fiber& fiber) try {
  fiber.job = job_of(sampled);
  fiber.takes_jobs = takes_jobs(sampled);
} catch (const Error&) {
  return;  // it has moved on since the stop, which the next look shows
}

// The libraries' frames outside the application's are suspended, so their variables change only
// when the application has returned to them.
uint64_t Progress::job_of(const SampledFiber& fiber) {
  uint64_t digest = 0;
  for (size_t index = fiber.frames.size(); index-- > 0;) {
    const SampledFrame& frame = fiber.frames[index];
    const Backtraces::Place& place = backtraces_.place_of(frame);
    if (place.is_primitive) continue;
    digest = (digest * 31 + frame.iseq.value()) * 31 + frame.self.value();
    if (place.frame.origin == Frame::Origin::kUser) return digest;

    digest = (digest * 31 + frame.pc.value()) * 31 + frame.environment.value();
    if (index + 1 == fiber.frames.size()) continue;
    const Address values = fiber.frames[index + 1].stack_top;
    const uint64_t bytes = std::min(frame.stack_top - values, kMostFrameBytes);
    digest = hash_bytes(objects_.memory().read_bytes(values, bytes), digest);
  }
  return 0;  // it is all a library's own work
}

// A `loop` further in is the job's own, and may be the one that never ends.
bool Progress::takes_jobs(const SampledFiber& fiber) {
  constexpr int kMostSearched = 32;
  int searched = 0;
  for (const SampledFrame& frame : fiber.frames) {
    const Backtraces::Place& place = backtraces_.place_of(frame);
    if (place.frame.function == "Kernel#loop") return false;
    if (place.is_primitive || ++searched > kMostSearched) continue;
    if (pops_a_queue(frame.iseq, kDeepestFetch)) return true;
  }
  return false;
}

// Each call in the code remembers the method that it found last. Any other word leads to none.
bool Progress::pops_a_queue(Address iseq, int depth) {
  const auto [known, is_new] = pops_.try_emplace({iseq, depth}, false);
  if (!is_new) return known->second;

  const Layout& at = objects_.layout();
  const Address body = objects_.pointer(iseq, at.iseq_body);
  const Address code = objects_.pointer(body, at.body_code);
  const uint64_t words =
      std::min<uint64_t>(objects_.number<uint32_t>(body, at.body_words), kMostCodeWords);
  for (uint64_t index = 0; index < words && !known->second; ++index) {
    const Address method = last_method_called(objects_.pointer(code + index * 8, 0));
    if (!method) continue;
    const std::string owner = names_.owner_of_method(method);
    const std::string name = names_.of_method(method);
    if (owner == "Thread::Queue#" || owner == "Thread::SizedQueue#") {
      known->second = name == "pop" || name == "shift" || name == "deq";
    } else if (depth > 0) {
      const Address callee = objects_.pointer(objects_.pointer(method, at.method_definition), 8);
      known->second = objects_.is_code(callee) && pops_a_queue(callee, depth - 1);
    }
  }
  return known->second;
}

// The cache is part of the call's data in Ruby 2.7, and an object of its own afterwards.
Address Progress::last_method_called(Address call_data) const {
  if (call_data.value() <= 0xffff || call_data.value() % 8 != 0) return {};
  const auto follow = [&](Address from) {
    return objects_.memory().try_read<Address>(from).value_or(Address());
  };
  Address method;
  if (!ruby_.is_at_least(3, 0)) {
    method = follow(call_data + 32);
  } else if (const Address cache = follow(call_data + 8);
             objects_.type_of(cache) == ValueType::kImemo) {
    method = follow(cache + 16);
  }
  return objects_.is_imemo(method, objects_.layout().imemo_method) ? method : Address();
}

std::map<Address, Backlog> Progress::backlogs_of(const std::vector<Address>& queues) const {
  std::map<Address, Backlog> backlogs;
  for (const Address queue : queues) try {
      const Address items = objects_.pointer(objects_.data(queue), objects_.layout().queue_items);
      const uint64_t length = objects_.array_length(items);
      if (length > 0) backlogs[queue] = {length, objects_.array_at(items, 0).value()};
    } catch (const Error&) {
      continue;  // it was garbage
    }
  return backlogs;
}

}  // namespace biopsy::ruby
