#include "crystal/types/spelling.h"

#include <cctype>

namespace biopsy::crystal {

std::string spell_type(std::string_view mangled) {
  constexpr std::string_view kEndOfFile = ".cr::";
  std::string name;
  for (size_t at = 0; at < mangled.size(); ++at) {
    const size_t end = mangled[at] == '/' ? mangled.find(kEndOfFile, at) : mangled.npos;
    if (end != mangled.npos) {
      at = end + kEndOfFile.size() - 1;
    } else if (mangled[at] != '+') {
      name += mangled[at];
    }
  }
  return name;
}

std::string spell_global(std::string_view symbol) {
  std::string name = spell_type(symbol);
  // The optimizer splits a struct into "name.0", "name.1" and so on.
  const size_t dot = name.find_last_not_of("0123456789");
  if (dot != name.npos && name[dot] == '.') name.resize(dot);
  const size_t last = name.rfind("::");
  if (last == name.npos) return name;
  const auto first = static_cast<unsigned char>(name[last + 2]);
  return std::islower(first) != 0 || first == '_' ? name.replace(last, 2, ".@@") : name;
}

}  // namespace biopsy::crystal
