#include "ruby/cpu_time/collector_places.h"

#include <cstdlib>

#include "ruby/cpu_time/machine.h"

namespace biopsy::ruby {

CollectorPlaces find_collector(const Memory& memory, const Interpreter& ruby,
                               const VmRoots& roots) {
  constexpr int64_t kMostDrift = 128;  // patch releases add members to the VM
  const auto function = ruby.find("rb_during_gc");
  const auto flag =
      function ? own_machine().decode_collector_flag(memory, *function) : std::nullopt;
  if (!flag || std::abs(int64_t{flag->objspace} - roots.layout.vm_objspace) > kMostDrift) return {};
  const Address objspace(memory.read<uint64_t>(roots.vm + flag->objspace));
  CollectorPlaces places{objspace + flag->byte, flag->mask};
  if (!memory.try_read<uint8_t>(places.flag)) return {};

  const auto counter = ruby.find("rb_gc_count");
  const auto count =
      counter ? own_machine().decode_collection_count(memory, *counter) : std::nullopt;
  if (count && memory.try_read<uint64_t>(objspace + *count)) places.count = objspace + *count;
  return places;
}

}  // namespace biopsy::ruby
