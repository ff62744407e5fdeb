#include "ruby/injection/main_thread_wait.h"

#include <algorithm>

#include "base/text.h"
#include "target/unwind/unwinder.h"

namespace biopsy::ruby {
namespace {

constexpr std::string_view kSystemLibraries[] = {"libc.so", "libc-2.", "libpthread", "ld-musl",
                                                 "liburing"};

// They wait in a loop of their own, and go round again after a signal.
constexpr std::string_view kEventLoops[] = {"IO_Event.so",      "nio4r_ext.so",
                                            "cool.io_ext.so",   "rubyeventmachine.so",
                                            "raindrops_ext.so", "pitchfork_http.so"};

bool is_one_of(std::span<const std::string_view> names, std::string_view path) {
  return std::ranges::any_of(names, [&](auto name) { return base_name(path).starts_with(name); });
}

// Fiddle only passes calls on.
bool is_rubys_own_extension(const std::vector<Mapping>& mappings, const std::string& path) {
  constexpr std::string_view kAlwaysLoaded = "enc/encdb.so";
  return !path.ends_with("/fiddle.so") && std::ranges::any_of(mappings, [&](const Mapping& each) {
    return each.path.ends_with(kAlwaysLoaded) &&
           path.starts_with(each.path.substr(0, each.path.size() - kAlwaysLoaded.size()));
  });
}

}  // namespace

MainThreadWait examine_wait(const Target& target, const Registers& registers, Address in_ruby) {
  constexpr uint64_t kEnoughStack = 16 << 10;
  if (!registers.is_in_system_call()) return {};  // it will come to a safe point by itself
  const Modules modules(target, target.recent_mappings());
  const CopiedMemory stack(target, registers.stack_pointer(), kEnoughStack);
  for (const Address instruction :
       make_unwinder(target, modules)->unwind({registers}, stack, stack.end()).instructions) {
    const Module* module = modules.at(instruction);
    if (module == nullptr) break;
    const std::string& path = module->path();
    if (module == modules.at(in_ruby) || is_one_of(kEventLoops, path) ||
        is_rubys_own_extension(modules.mappings(), path)) {
      return {.may_be_woken = true};
    }
    if (!is_one_of(kSystemLibraries, path)) return {.library = std::string(base_name(path))};
  }
  // The C library has no unwind tables, as on musl, so the stack is searched for its caller.
  for (Address at = stack.start(); at + sizeof at <= stack.end(); at = at + sizeof at) {
    const auto word = stack.read<Address>(at);
    const Mapping* code = find_mapping(modules.mappings(), word);
    if (code == nullptr || !code->executable || is_one_of(kSystemLibraries, code->path)) continue;
    if (modules.at(word) == modules.at(in_ruby)) return {.may_be_woken = true};
    break;
  }
  return {.library = "code that is not known"};
}

}  // namespace biopsy::ruby
