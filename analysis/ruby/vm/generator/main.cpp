// Prints one row of known_layouts.inc from a file with Ruby's DWARF. See scripts/ruby-layouts.

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "ruby/vm/layout.h"

int main(int count, char** words) try {
  using namespace biopsy;
  if (count != 3) throw Error("usage: ruby-layout SERIES FILE");
  const auto file = ElfFile::open(Descriptor(open(words[2], O_RDONLY | O_CLOEXEC)));
  if (!file) throw Error(fmt::format("{} is no ELF file", words[2]));
  const ruby::Layout layout = ruby::layout_from_dwarf(*file);

  std::string line = fmt::format("{{\"{}\", {{", words[1]);
  for (const ruby::LayoutField& field : ruby::layout_fields()) {
    if (layout.*field.member == ruby::kAbsent) continue;
    const std::string item = fmt::format(" .{} = {},", field.name, layout.*field.member);
    if (line.size() + item.size() > 96) {
      fmt::print("{}\n", line);
      line = " ";
    }
    line += item;
  }
  fmt::print("{} }}}},\n", line);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ruby-layout: %s\n", error.what());
  return 1;
}
