#include "attach/cli/own_folder.h"

#include <unistd.h>

#include <climits>

#include "base/io/descriptor.h"
#include "target/memory/mapping.h"

namespace biopsy {

// From the mappings, since the loader keeps a relative path and the user may have changed folder.
std::string own_folder() {
  const auto mappings = parse_mappings(read_whole_file("/proc/self/maps").value_or(""));
  const Mapping* ours = find_mapping(mappings, Address(reinterpret_cast<uint64_t>(&own_folder)));
  std::string path = ours != nullptr ? ours->path : "";
  if (path.starts_with("/memfd:")) {  // unpacked by the single executable
    char launcher[PATH_MAX] = {};
    path = readlink("/proc/self/exe", launcher, sizeof launcher - 1) > 0 ? launcher : "";
  }
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace biopsy
