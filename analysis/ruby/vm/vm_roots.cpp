#include "ruby/vm/vm_roots.h"

#include <fmt/core.h>

#include <algorithm>

#include "ruby/fibers/sample.h"
#include "ruby/values/names.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

bool may_be_pointer(uint64_t word) {
  return word % 8 == 0 && word > 0xffff && word >> 47 == 0;
}

// The library's variables. A stripped build names few of them, so they are told by what they hold.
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

// Whether the VM, its list of threads, its main thread and that thread's fiber all point at each
// other.
bool is_vm(const Objects& objects, Address vm) try {
  const Layout& at = objects.layout();
  const auto main_thread = objects.memory().try_read<uint64_t>(vm + at.vm_main_thread);
  if (!main_thread || !may_be_pointer(*main_thread)) return false;
  const Address thread(*main_thread);
  if (objects.memory().try_read<uint64_t>(thread + at.thread_vm) != vm.value()) return false;

  const Address context = objects.pointer(thread, at.thread_context);
  const Address fiber = objects.pointer(context, at.context_fiber);
  const Address name = objects.pointer(thread, at.thread_name);
  const Address ractor =
      at.vm_ractors == kAbsent ? vm : objects.pointer(vm, at.vm_ractors) - at.ractor_node;
  const Address listed = objects.pointer(ractor, at.ractor_threads) - at.thread_node;
  return objects.pointer(listed, at.thread_vm) == vm &&
         objects.data(objects.pointer(thread, at.thread_self)) == thread &&
         objects.pointer(context, at.context_thread) == thread &&
         fiber + at.fiber_context == context &&
         status_of_fiber(objects, fiber) != FiberStatus::kCreated &&
         (name == Address(at.nil) || objects.type_of(name) == ValueType::kString);
} catch (const Error&) {
  return false;
}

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
               "Use a build of Ruby with debug information (debugflags=-g, not stripped).");
}

}  // namespace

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
  const auto probe = [&](const Layout& layout) -> std::optional<VmRoots> {
    // The target runs meanwhile, and its main thread may leave a fiber that is then freed.
    for (int attempt = 0; attempt < 3; ++attempt) {
      const CachedMemory memory(target);
      const Objects objects(memory, layout);
      for (const uint64_t word : candidates) {
        if (!is_vm(objects, Address(word))) continue;
        return VmRoots{layout, Address(word), find_symbols(objects, variables), library};
      }
    }
    return std::nullopt;
  };

  // The table comes first, as a debug build's DWARF takes long to read.
  const std::vector<Layout> known = known_layouts(series_of(ruby));
  for (const Layout& layout : known) {
    if (const auto roots = probe(layout)) return *roots;
  }
  std::string why = "it has no debug information";
  if (library->file() != nullptr && library->file()->has_debug_info()) {
    try {
      if (const auto roots = probe(layout_from_dwarf(*library->file()))) return *roots;
      why = "its memory does not match its debug information";
    } catch (const Error& error) {
      why = error.what();
    }
  }
  const char* table = known.empty() ? "this release is unknown"
                                    : "its memory is damaged or laid out in an unknown way";
  throw refusal(target, ruby, fmt::format("{}, and {}", table, why));
}

}  // namespace biopsy::ruby
