#include "crystal/types/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "crystal/types/dwarf.h"
#include "crystal/types/same_source.h"
#include "crystal/types/source_names.h"
#include "crystal/types/spelling.h"
#include "crystal/types/survey.h"

namespace biopsy::crystal {
namespace {

void adopt(Survey other, Survey& running) {
  if (other.complete) {
    std::erase_if(running.types,
                  [&](const auto& entry) { return !other.types.contains(entry.first); });
    running.complete = true;
  }
  for (auto& [id, theirs] : other.types) {
    TypeFacts& ours = running.types[id];
    if (!theirs.is_certain) continue;
    if (theirs.name.empty()) theirs.name = ours.name;
    if (theirs.instance_bytes == 0 && ours.is_certain) {
      theirs.instance_bytes = ours.instance_bytes;
      theirs.pointer_free = ours.pointer_free;
    }
    ours = std::move(theirs);
  }
}

// A static build has those too. Their words are no references: the collector's, for one, hold the
// start of each piece of its heap. Crystal's are constants, or have their class in front.
bool is_of_c_library(std::string_view symbol) {
  return symbol.starts_with("GC_") ||
         (!symbol.empty() && std::isupper(static_cast<unsigned char>(symbol[0])) == 0 &&
          symbol.find("::") == std::string_view::npos);
}

}  // namespace

Catalog::Catalog(const Target& target, const Modules& modules, const std::string& symbols_file,
                 Monitor& monitor) {
  const Module* executable = modules.executable();
  if (executable == nullptr) return;
  const std::string next_step =
      "Give --symbols the unstripped executable, or a build of the same source without --release, "
      "made by the same compiler with the same -D flags.";
  std::unique_ptr<ElfFile> given;
  if (!symbols_file.empty()) given = ElfFile::open_path(symbols_file, next_step);
  const bool is_twin = given && executable->is_twin(*given);
  if (is_twin && given->is_stripped()) throw Error(symbols_file + " is stripped too.", next_step);

  const Image image(target, *executable, is_twin ? given.get() : executable->file());
  Survey found = survey(image, monitor);
  if (given && !is_twin) {
    const Image other_image(*given);
    Survey other = survey(other_image, monitor);
    const std::string mismatch = find_mismatch({image, found}, {other_image, other});
    if (!mismatch.empty()) {
      throw Error(
          fmt::format("{} is not a build of the program that runs: {}.", symbols_file, mismatch),
          next_step);
    }
    adopt(std::move(other), found);
    add_fields(*given, found.types);
  }
  types_ = std::move(found.types);
  complete_ = found.complete;
  if (image.file() == nullptr) return;

  add_fields(*image.file(), types_);
  add_names_from_source(target, modules, types_);
  for (const ElfFile::Symbol& variable : image.file()->variables()) {
    const Address start(image.bias() + variable.address);
    const Module::Segment* segment = executable->segment_at(start);
    if (variable.size == 0 || segment == nullptr || !segment->writable) continue;
    if (is_of_c_library(variable.name)) continue;
    globals_.push_back({start, variable.size, spell_global(variable.name)});
  }
  std::ranges::sort(globals_, {}, &Global::start);
}

const TypeFacts* Catalog::find(uint32_t type_id) const {
  const auto found = types_.find(type_id);
  return found != types_.end() ? &found->second : nullptr;
}

std::string Catalog::label(uint32_t type_id) const {
  const TypeFacts* type = find(type_id);
  if (type != nullptr && !type->name.empty()) return type->name;
  std::string number = fmt::format("type {}", type_id);
  if (type != nullptr && !type->written_as.empty()) {
    return fmt::format("{} ({})", type->written_as, number);
  }
  if (type == nullptr || type->constructor.empty()) return number;
  if (!type->generic.empty()) return fmt::format("{}(?) {}", type->generic, number);
  return fmt::format("{} ({})", number, type->constructor);
}

Address Catalog::address_of_global(std::string_view name) const {
  const auto found = std::ranges::find(globals_, name, &Global::name);
  return found != globals_.end() && found->bytes == sizeof(Address) ? found->start : Address();
}

bool Catalog::has_class(std::string_view name) const {
  return std::ranges::any_of(types_, [&](const auto& entry) { return entry.second.name == name; });
}

std::string Catalog::global_at(Address address) const {
  const auto after = std::ranges::upper_bound(globals_, address, {}, &Global::start);
  if (after == globals_.begin() || address - after[-1].start >= after[-1].bytes) return {};
  return after[-1].name;
}

}  // namespace biopsy::crystal
