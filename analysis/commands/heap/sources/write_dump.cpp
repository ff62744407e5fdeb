#include "commands/heap/sources/write_dump.h"

#include "base/io/compressor.h"

namespace biopsy {

WrittenDump write_dump(const Invocation& invocation, Target& target, const DumpOptions& options,
                       const std::string& path, Contents contents) {
  const auto file = invocation.create_file(path);
  const auto compressor = compressor_for(file->path(), *file);
  const DumpResult saved = save_heap(invocation.runtimes().detect(target), target, options,
                                     contents, *compressor, invocation.monitor());
  compressor->finish();
  file->commit();
  const char* method = !target.is_live() ? "core" : options.in_place ? "in-place" : "copy";
  return {file->path(), saved.objects, file->bytes(), saved.pause, method};
}

}  // namespace biopsy
