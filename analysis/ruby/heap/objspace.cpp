#include "ruby/heap/objspace.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kLongestLoadPath = 4096;
constexpr const char* kFile = "/objspace.so";

std::optional<std::string> extension_folder(const Interpreter& ruby) {
  constexpr std::string_view kAlwaysLoaded = "/enc/encdb.so";
  auto path = ruby.loaded_library(kAlwaysLoaded);
  if (path) path->resize(path->size() - kAlwaysLoaded.size());
  return path;
}

Error missing(const Interpreter& ruby) {
  return Error(
      fmt::format("the process cannot load objspace.so, the part of Ruby {} that writes "
                  "dumps.",
                  ruby.version()),
      fmt::format("Put this Ruby's objspace.so back in {}. `heap summary -p PID` and the other "
                  "analyses seldom need it.",
                  extension_folder(ruby).value_or("a folder of its $LOAD_PATH")));
}

// `require` would release the GVL, so it is loaded by hand.
bool load_from(Vm& vm, const std::string& folder) {
  const uint64_t library = vm.call("dlopen", {vm.c_string(folder + kFile), RTLD_LAZY});
  const uint64_t init =
      library == 0 ? 0 : vm.call("dlsym", {library, vm.c_string("Init_objspace")});
  if (init != 0) vm.protect(Address(init));
  return init != 0;
}

}  // namespace

void load_objspace(Vm& vm, Vm::Value object_space) {
  const uint64_t include_private = 1;
  const Vm::Value method = vm.id(vm.ruby().is_at_least(3, 0) ? "_dump_all" : "dump_all");
  if (static_cast<int>(vm.protect("rb_obj_respond_to", {object_space, method, include_private})) !=
      0) {
    return;
  }
  const auto folder = extension_folder(vm.ruby());
  if (folder && load_from(vm, *folder)) return;

  const Vm::Value load_path = vm.protect("rb_gv_get", {vm.c_string("$LOAD_PATH")});
  for (uint64_t from_end = 1; from_end < kLongestLoadPath; ++from_end) {
    const Vm::Value entry = vm.call("rb_ary_entry", {load_path, 0 - from_end});
    if (entry == vm.nil()) break;
    if (load_from(vm, vm.text_of(vm.protect("rb_obj_as_string", {entry})))) return;
  }
  throw missing(vm.ruby());
}

RuntimeBuild identify(const Target& target) {
  const Interpreter ruby(target);
  RuntimeBuild build{ruby.version(), ruby.require("rb_protect")};
  const auto folder = extension_folder(ruby);
  if (folder && !ruby.loaded_library(kFile) && !target.open_path(*folder + kFile)) {
    build.obstacle_to_dump = missing(ruby);
  }
  return build;
}

}  // namespace biopsy::ruby
