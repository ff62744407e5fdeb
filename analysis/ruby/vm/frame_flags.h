#pragma once

#include <cstdint>

// The flags of a frame's environment.
namespace biopsy::ruby {

constexpr uint64_t kFrameKindMask = 0x7fff0001;
constexpr uint64_t kMethodFrame = 0x11110001;
constexpr uint64_t kBlockFrame = 0x22220001;
constexpr uint64_t kCFunctionFrame = 0x55550001;
constexpr uint64_t kIsCFrame = 0x80;
constexpr uint64_t kIsLastOfRun = 0x20;  // VM_FRAME_FLAG_FINISH
constexpr uint64_t kIsOutermostScope = 0x2;
constexpr uint64_t kIsInHeap = 0x4;
constexpr uint64_t kHasMadeBlockParameter = 0x200;

// How many environments are followed outwards.
constexpr int kDeepestBlock = 256;

}  // namespace biopsy::ruby
