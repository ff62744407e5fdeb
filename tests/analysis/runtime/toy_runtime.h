#pragma once

#include "fibers/snapshot.h"
#include "heap/graph/graph_builder.h"
#include "heap/heap.h"
#include "profile/profiler.h"
#include "runtime/abilities.h"
#include "runtime/heap_reader.h"
#include "toy_state.h"

// The least that a new runtime has to write.
namespace toy {

using namespace biopsy;

inline const Address kState(kStateAddress);

class ToySampler : public Profiler {
 public:
  ToySampler(const Target& target, Profile& profile) : target_(target), profile_(profile) {}

  bool tick() override {
    const auto task = target_.try_read<Task>(kState);
    if (!task) return false;
    const FrameId frame = profile_.intern({.function = task->function, .file = "main.toy"});
    profile_.add(profile_.extend(kEmptyStack, frame), 0, 1);
    return true;
  }

  void finish(Monitor& /*monitor*/) override {}

 private:
  const Target& target_;
  Profile& profile_;
};

class Toy : public Runtime, public HeapReader, public FiberReader, public StackProfiler {
 public:
  std::string_view name() const override { return "Toy"; }
  bool recognizes(const Target& target) const override {
    return target.try_read<Task>(kState).has_value();
  }

  FiberSnapshot read_fibers(Target& target, const FiberOptions& /*options*/,
                            Monitor& /*monitor*/) const override {
    FiberSnapshot snapshot{.source = target.name()};
    const auto state = target.read<State>(kState);
    for (const Task& task : state.tasks) {
      const auto index = static_cast<uint32_t>(snapshot.fibers.size());
      snapshot.stacks.push_back({{{.function = task.function, .file = "main.toy"}}});
      snapshot.fibers.push_back(
          {.id = kState + index * sizeof task,
           .name = task.name,
           .state = task.is_running ? Fiber::State::kRunning : Fiber::State::kRunnable,
           .stack = index});
    }
    return snapshot;
  }

  TakenHeap read_heap(Target& target, const DumpOptions& /*options*/, const HeapColumns& columns,
                      Monitor& monitor) const override {
    State state{};
    const Duration pause =
        target.while_stopped([&](const auto& /*threads*/) { state = target.read<State>(kState); });
    GraphBuilder builder(columns);
    const auto cells = std::span(state.cells).first(state.cell_count);
    const auto address_of = [](const Cell* cell) {
      return Address(reinterpret_cast<uint64_t>(cell));
    };
    builder.add_root("globals", kState);
    builder.add_object({kState, sizeof state, builder.add_type("List"), ObjectKind::kArray,
                        static_cast<uint32_t>(cells.size())});
    for (const Cell* cell : cells) builder.add_reference(address_of(cell));
    const TypeId type = builder.add_type("Cell");
    for (const Cell* cell : cells) builder.add_object({address_of(cell), sizeof(Cell), type});
    const HeapOrigin origin{"Toy", {.moves_objects = false, .records_sites = false}};
    return {std::make_shared<Heap>(std::move(builder).finish(monitor), 0, origin), pause};
  }

  std::unique_ptr<Profiler> open_sampler(Target& target, const ProfileOptions& /*options*/,
                                         Recording& recording,
                                         Monitor& /*monitor*/) const override {
    return std::make_unique<ToySampler>(target, recording.profile);
  }
};

}  // namespace toy
