#include "ruby/requests/read_serving.h"

#include <algorithm>
#include <unordered_set>

#include "frameworks/serving.h"
#include "ruby/requests/framework_values.h"

namespace biopsy::ruby {
namespace {

using frameworks::Task;

constexpr int kMostTries = 8;

void add_calls(const SampledFiber& fiber, Backtraces& backtraces, Task& task) {
  task.objects.push_back(fiber.object);
  task.locals.push_back(fiber.address);
  for (auto frame = fiber.frames.rbegin(); frame != fiber.frames.rend(); ++frame) try {
      task.calls.push_back(
          {&backtraces.place_of(*frame).frame, frame->self, frame->iseq, frame->environment});
    } catch (const Error&) {
      continue;  // its stack says that it is damaged
    }
}

using Chain = std::vector<const SampledFiber*>;  // the innermost first

// Without a scheduler a thread works on one thing, through whichever fibers it has resumed.
std::vector<Chain> chains_of(const SampledServer& server) {
  std::unordered_map<Address, const SampledFiber*> by_address;
  for (const SampledFiber& fiber : server.fibers) by_address[fiber.address] = &fiber;
  std::vector<Chain> chains;
  for (const SampledFiber& fiber : server.fibers) {
    const SampledThread* thread = server.waits.thread_of(fiber);
    if (thread == nullptr || fiber.frames.empty()) continue;
    if (!thread->scheduler && thread->fiber != fiber.address) continue;
    Chain& chain = chains.emplace_back(Chain{&fiber});
    while (!thread->scheduler && chain.size() < by_address.size() &&
           by_address.contains(chain.back()->resumer)) {
      chain.push_back(by_address[chain.back()->resumer]);
    }
  }
  return chains;
}

std::vector<Task> tasks_of(const SampledServer& server, const FiberSnapshot& snapshot) {
  std::unordered_set<Address> on_condition;
  for (const Fiber& fiber : snapshot.fibers) {
    if (fiber.wait && fiber.wait->kind == Wait::Kind::kCondition) on_condition.insert(fiber.id);
  }

  std::vector<Task> tasks;
  for (const Chain& chain : chains_of(server)) {
    const SampledFiber& fiber = *chain.front();
    const SampledThread* thread = server.waits.thread_of(fiber);
    Task& task = tasks.emplace_back(Task{.id = server.waits.id_of(fiber)});
    task.waits_on_condition = on_condition.contains(task.id);
    if (chain.back()->address == thread->root_fiber) task.objects.push_back(thread->object);
    for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
      add_calls(**link, server.backtraces, task);
    }
  }
  return tasks;
}

}  // namespace

Serving read_serving(const SampledServer& server, const FiberSnapshot& snapshot,
                     RequestDetail detail) {
  FrameworkValues values(server.memory, server.ruby, server.roots);
  Serving serving = frameworks::find_serving(values, tasks_of(server, snapshot), detail);
  if (!server.roots.symbols || !server.roots.unproven.empty()) {
    serving.notes.emplace_back("Not all of this build can be read, so requests may be missing.");
  }
  return serving;
}

void forget_ended_requests(const Memory& target, const SampledServer& server, Serving& serving) {
  if (serving.requests.empty()) return;
  CachedMemory memory(target);
  FrameworkValues values(memory, server.ruby, server.roots);
  std::unordered_set<uint64_t> going_on;
  for (const Chain& chain : chains_of(server)) {
    Task task;
    for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
      // The innermost frames of one that runs may be torn, and the outer ones are read after them.
      SampledFiber now = sample_fiber(Objects(memory, server.roots.layout), (*link)->address);
      for (int tries = 0; tries < kMostTries && !now.error.empty(); ++tries) {
        memory.clear();
        now = sample_fiber(Objects(memory, server.roots.layout), (*link)->address);
      }
      add_calls(now, server.backtraces, task);
    }
    const auto found = frameworks::find_request(values, task.calls, RequestDetail::kNames);
    if (found) going_on.insert(found->request.identity);
  }
  for (Request& request : serving.requests) {
    if (going_on.contains(request.identity)) continue;
    request = {.fiber = request.fiber,
               .kind = request.kind,
               .identity = request.identity,
               .started = request.started,
               .started_on_wall = request.started_on_wall,
               .socket = request.socket,
               .has_ended = true};
  }
}

}  // namespace biopsy::ruby
