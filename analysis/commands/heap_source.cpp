#include "commands/heap_source.h"

#include "base/error.h"
#include "commands/shared_options.h"
#include "ruby/dump/dump_reader.h"

namespace biopsy {

std::vector<Option> heap_source_options(std::vector<Option> own) {
  own.insert(own.end(), {options::kPid, options::kLast});
  return own;
}

std::shared_ptr<Heap> load_heap(Invocation& invocation, const std::optional<std::string>& source,
                                const HeapColumns& columns) {
  if (!source) {
    throw UsageError("there is no heap to read.", "Name a dump file, or - for standard input.");
  }
  return std::make_shared<Heap>(ruby::read_dump(*source, columns, invocation.monitor()));
}

std::optional<std::string> source_operand(const Invocation& invocation, size_t later_operands) {
  const std::vector<std::string>& operands = invocation.arguments().operands();
  if (operands.size() <= later_operands) return std::nullopt;
  return operands.front();
}

}  // namespace biopsy
