#pragma once

#include <cstdint>

// The field numbers of pprof's profile.proto.
namespace biopsy::pprof {

enum class Top : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum class ValueType : uint32_t { kType = 1, kUnit = 2 };
enum class Sample : uint32_t { kLocationIds = 1, kValues = 2, kLabel = 3 };
enum class Label : uint32_t { kKey = 1, kText = 2, kNumber = 3 };
enum class Mapping : uint32_t {
  kId = 1,
  kFile = 5,
  kHasFunctions = 7,
  kHasFiles = 8,
  kHasLines = 9
};
enum class Location : uint32_t { kId = 1, kMappingId = 2, kAddress = 3, kLine = 4 };
enum class SourceLine : uint32_t { kFunctionId = 1, kLine = 2, kColumn = 3 };
enum class Function : uint32_t { kId = 1, kName = 2, kFile = 4 };

}  // namespace biopsy::pprof
