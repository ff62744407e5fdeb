#include "ruby/cpu_time/machine.h"

namespace biopsy::ruby {

std::optional<CollectorFlag> decode_collector_flag(const Memory& /*memory*/,
                                                   Address /*rb_during_gc*/) {
  return std::nullopt;
}

std::optional<int32_t> decode_collection_count(const Memory& /*memory*/, Address /*rb_gc_count*/) {
  return std::nullopt;
}

std::optional<uint32_t> thread_id_offset_of_old_glibc() {
  return std::nullopt;
}

}  // namespace biopsy::ruby
