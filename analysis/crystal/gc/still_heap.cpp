#include "crystal/gc/still_heap.h"

#include "target/frozen_target.h"

namespace biopsy::crystal::gc {

StillHeap::StillHeap(Target& target, const std::string& symbols_file, Monitor& monitor)
    : memory_(&target) {
  if (!target.stands_still()) {
    copy_ = target.make_copy(monitor);
    pause_ = copy_->pause();
    frozen_ = std::make_unique<FrozenTarget>(target, *copy_);
    memory_ = frozen_.get();
  }
  modules_.emplace(*memory_);
  if (!symbols_file.empty()) modules_->use_symbols_file(symbols_file);
  layout_ = require_layout(*memory_, *modules_);
  sample_ = sample_fibers(*memory_, layout_, monitor);
  if (sample_.broken_link) throw Error("the list of fibers is damaged.");
  blocks_.emplace(*memory_, *modules_, monitor);
  for (const SampledFiber& fiber : sample_.fibers) {
    if (blocks_->object_at(fiber.address) != fiber.address) {
      throw Error("the collector's tables lack fiber " + to_string(fiber.address) + ".");
    }
  }
  roots_ = find_roots(*modules_, blocks_->tables(), sample_.threads, sample_);
}

StillHeap::~StillHeap() = default;

}  // namespace biopsy::crystal::gc
