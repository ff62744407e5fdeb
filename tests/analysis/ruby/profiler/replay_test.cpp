// The reader of stacks on the bytes of a real Ruby, changed between the reads of one copy as a
// running thread would change them.

#include <doctest/doctest.h>

#include <cstring>

#include "attach/targets/ptrace_target.h"
#include "ruby/profiler/stack_reader.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

constexpr const char* kProgram = R"(
  def outer() middle end
  def middle() inner end
  def inner() $stdin.sysread(1) end
  $stdout.syswrite "ready\n"
  outer)";

// Shows a word of the target as another on some of the reads that cover it.
class Replay : public Memory {
 public:
  explicit Replay(const Memory& source) : source_(source) {}

  void change(Address word, uint64_t value, std::function<bool(int read)> when) {
    word_ = word;
    value_ = value;
    when_ = std::move(when);
  }

  size_t read_some(Address address, std::span<std::byte> into) const override {
    const size_t count = source_.read_some(address, into);
    if (word_ - address < count && when_(reads_++)) {
      std::memcpy(&into[word_ - address], &value_, sizeof value_);
    }
    return count;
  }

 private:
  const Memory& source_;
  Address word_;
  uint64_t value_ = 0;
  std::function<bool(int)> when_;
  mutable int reads_ = 0;
};

struct Scene {
  explicit Scene(const Runtime& runtime)
      : program({runtime.executable, "--disable-gems", "-e", kProgram}) {
    program.wait_for("ready");
    target.emplace(program.pid(), build_path("biopsy"));
    ruby.emplace(*target);
    modules.emplace(*target);
    roots = find_vm_roots(*target, *ruby, *modules);
    thread = target->read<Address>(roots.vm + at.vm_main_thread);
    context = target->read<Address>(thread + at.thread_context);
    wait_until("it waits in sysread", [&] { return names(*target).ends_with("sysread"); });
  }

  // The outermost first, without their classes.
  std::string names(const Memory& memory) const {
    Profile profile({Measure{"samples", "count"}});
    ruby::StackReader::Trail trail;
    const auto reading =
        ruby::StackReader(memory, *ruby, roots, {}, profile).read(context, thread, trail);
    if (!reading) return "torn";
    std::string text = reading->is_whole ? "" : " …";
    for (const FrameId id : profile.frames_of(reading->stack)) {
      const std::string& name = profile.frame(id).function;
      text.insert(0, " " + name.substr(name.find('#') + 1));
    }
    return text;
  }

  // Counted from the innermost.
  Address frame(int index) const {
    return target->read<Address>(context + at.context_frame) + index * at.frame_bytes;
  }

  Process program;
  std::optional<PtraceTarget> target;
  std::optional<ruby::Interpreter> ruby;
  std::optional<Modules> modules;
  ruby::VmRoots roots;
  const ruby::Layout& at = roots.layout;
  Address thread, context;
};

TEST_CASE("a stack that changes while it is copied is cut short or dropped, and never made up") {
  const auto always = [](int) { return true; };
  for (const Runtime& runtime : rubies()) {
    INFO("Ruby ", runtime.version);
    const Scene scene(runtime);
    const ruby::Layout& at = scene.at;
    REQUIRE(scene.names(*scene.target) == " <main> outer middle inner sysread");

    // Another method's code lies where inner's is, as when a frame has returned and is reused.
    Replay reused(*scene.target);
    reused.change(scene.frame(1) + at.frame_iseq,
                  scene.target->read<uint64_t>(scene.frame(3) + at.frame_iseq), always);
    CHECK(scene.names(reused) == " <main> outer middle …");

    // The innermost frame does not stand still, but its caller is at a call of it.
    Replay moving(*scene.target);
    moving.change(scene.frame(0) + at.frame_self, 0, [](int read) { return read % 3 == 0; });
    CHECK(scene.names(moving) == " <main> outer middle inner sysread");

    Replay switched(*scene.target);
    switched.change(scene.thread + at.thread_context, scene.context.value() + 4096, always);
    CHECK(scene.names(switched) == "torn");

    Replay damaged(*scene.target);
    damaged.change(scene.context + at.context_frame, scene.frame(0).value() + 8, always);
    CHECK(scene.names(damaged) == "torn");
  }
}

}  // namespace
}  // namespace biopsy::test
