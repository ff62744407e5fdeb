#include "crystal/tracing/replay/trace_reader.h"

#include "crystal/tracing/replay/block.h"
#include "crystal/tracing/replay/replay.h"

namespace biopsy::crystal {

TraceReader::TraceReader(UsageMeter& meter)
    : block_(std::make_unique<TraceBlock>()), replay_(std::make_unique<TraceReplay>(meter)) {}

TraceReader::~TraceReader() = default;

void TraceReader::write(std::string_view bytes) {
  while (!bytes.empty()) {
    block_->start(carried_);
    const std::span<char> room = block_->room();
    const size_t count = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(count);
    block_->grow(count);
    block_->carry_over(carried_);
    replay_->play(block_->parse());
  }
}

Usage TraceReader::finish(std::string source) {
  block_->start(carried_);
  replay_->play(block_->parse());
  return replay_->finish(std::move(source));
}

}  // namespace biopsy::crystal
