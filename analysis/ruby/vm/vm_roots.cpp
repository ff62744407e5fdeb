#include "ruby/vm/vm_roots.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "ruby/values/names.h"
#include "ruby/vm/layout_proof.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

// The symbol table starts with a count, and its third word is the Array.
Address find_symbols(const Objects& objects, const std::vector<uint64_t>& variables) {
  for (size_t index = 2; index < variables.size(); ++index) {
    const uint64_t count = variables[index - 2];
    if (count < 1000 || count > INT32_MAX || !may_be_pointer(variables[index])) continue;
    const Address symbols(variables[index]);
    if (Names(objects, {}, symbols).of_id('+') == "+") return symbols;
  }
  return {};
}

Error refusal(const Target& target, const Interpreter& ruby, std::string_view why) {
  return Error(fmt::format("biopsy cannot read the threads of Ruby {} in {}: {}.", ruby.version(),
                           target.name(), why),
               "Install its debug information, or give --symbols the unstripped libruby.");
}

}  // namespace

std::vector<uint64_t> variables_of(const Memory& memory, const Module& library) {
  constexpr uint64_t kMostWords = 1 << 20;
  std::vector<uint64_t> words;
  for (const Module::Segment& segment : library.segments()) {
    if (!segment.writable) continue;
    const size_t before = words.size();
    words.resize(std::min(before + segment.size / 8, kMostWords));
    memory.read_some(segment.start - segment.start.value() % 8,
                     std::as_writable_bytes(std::span(words).subspan(before)));
  }
  return words;
}

std::string series_of(const Interpreter& ruby) {
  const std::string& version = ruby.version();
  return version.substr(0, version.find('.', version.find('.') + 1));
}

VmRoots find_vm_roots(const Target& target, const Interpreter& ruby, const Modules& modules) {
  const Module* library = modules.at(ruby.require("ruby_version"));
  if (library == nullptr) throw refusal(target, ruby, "its library is not mapped");
  const std::vector<uint64_t> variables = variables_of(target, *library);

  std::vector<uint64_t> candidates;
  if (const auto exported = ruby.find("ruby_current_vm_ptr")) {
    candidates.push_back(target.read<uint64_t>(*exported));
  } else {
    std::copy_if(variables.rbegin(), variables.rend(), std::back_inserter(candidates),
                 may_be_pointer);
  }
  std::optional<VmRoots> best;
  std::string_view misfit;
  // True once nothing is left to prove.
  const auto probe = [&](const Layout& layout) {
    const CachedMemory memory(target);
    const Objects objects(memory, layout);
    const auto vm = std::ranges::find_if(
        candidates, [&](uint64_t word) { return is_vm(objects, Address(word)); });
    if (vm == candidates.end()) return false;
    VmRoots roots{layout, Address(*vm), find_symbols(objects, variables), library};
    misfit = prove_layout(target, ruby, roots);
    if (misfit.empty() && (!best || roots.unproven.size() < best->unproven.size())) best = roots;
    return best && best->unproven.empty();
  };
  // A thread may have lost its processor half-way through a change, such as a switch of fibers.
  const auto probe_all = [&](const std::vector<Layout>& layouts) {
    for (const int wait_ms : {0, 0, 2, 10}) {
      if (wait_ms > 0 && target.stands_still()) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(wait_ms));
      if (std::ranges::any_of(layouts, probe)) return true;
    }
    return false;
  };

  // The table comes first, as a debug build's DWARF takes long to read.
  const std::vector<Layout> known = known_layouts(series_of(ruby));
  std::string why = "it has no debug information";
  if (!probe_all(known) && library->file() != nullptr && library->file()->has_debug_info()) {
    try {
      probe_all({layout_from_dwarf(*library->file())});
      why = "its memory does not match its debug information";
    } catch (const Error& error) {
      why = error.what();
    }
  }
  if (best) return *best;
  std::string table = known.empty() ? "this release is unknown"
                                    : "its memory is damaged or laid out in an unknown way";
  if (!misfit.empty()) table += fmt::format(" (its {})", misfit);
  throw refusal(target, ruby, fmt::format("{}, and {}", table, why));
}

}  // namespace biopsy::ruby
