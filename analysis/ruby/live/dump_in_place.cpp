#include "ruby/live/dump_in_place.h"

#include <fmt/core.h>

#include "ruby/live/script_thread.h"

namespace biopsy::ruby {
namespace {

// Gives the descriptors of the data pipe's reading end and the signal pipe's writing end. The
// scripts see the program's top-level variables, so they set none.
constexpr std::string_view kOpenPipes = R"(
require "objspace"
(::Thread.current[:biopsy] = ::IO.pipe + ::IO.pipe).then { |it| it[0].fileno << 32 | it[3].fileno }
)";

// Gives the descriptor to write to, once we are reading. The pipe is made blocking (4 is F_SETFL),
// since the dump does not go through Ruby's IO.
constexpr std::string_view kAwaitReader = R"(
::Thread.current[:biopsy].then do |reader, writer, signal, signaller; ready|
  ready = ::IO.select([signal], nil, nil, 10)
  [reader, signal, signaller, (writer unless ready)].compact.each(&:close)
  writer.fcntl(4, 0)
  writer.fileno
end
)";

constexpr std::string_view kDump = R"(
::Thread.current[:biopsy][1].then do |writer|
  ::GC.start if {}
  ::ObjectSpace.dump_all(output: writer, full: {})
  1
ensure
  writer.close
end
)";

// Releases 3.0 to 3.3 dump through rb_io_bufwrite, which gives up the GVL every 4 KiB: the heap
// changes under the dump, and in a busy process the dump takes hours. So objspace.so is pointed at
// a switch, which the dumping thread itself sets to a plain write and back. Should we be killed,
// the switch stays, and leads where it always did.
class WriteSwitch {
 public:
  WriteSwitch(const Interpreter& ruby, InjectedPages& pages, ScriptThread& thread,
              Address writer_fileno)
      : pages_(pages), original_(ruby.require("rb_io_bufwrite")) {
    using Routine = Injector::Routine;
    const Address position = pages.reserve();
    const Address descriptor = pages.reserve();
    const Address plain_write = pages.add(Routine{{
        {ruby.require("write"),
         {Operand::word_at(descriptor), Operand::callers(1), Operand::callers(2)}},
    }});
    switch_ = pages.add(Routine{{{Operand::word_at(position)}}});
    pages.injector().write(position, InjectedPages::bytes_of(original_));
    thread.add_step({ruby.require("rb_num2long"), {Operand::word_at(writer_fileno)}, descriptor});
    thread.add_step(Routine::Step::store(plain_write, position));
    thread.add_clean_up(Routine::Step::store(original_, position));
  }

  void install(const Target& target) {
    for (const LoadedImage& image : LoadedImage::all_in(target)) {
      if (image.path().ends_with("/objspace.so")) slot_ = image.import_slot("rb_io_bufwrite");
    }
    if (slot_) pages_.injector().write(*slot_, InjectedPages::bytes_of(switch_));
  }

  void remove() {
    if (slot_) pages_.injector().write(*slot_, InjectedPages::bytes_of(original_));
  }

 private:
  InjectedPages& pages_;
  Address original_;
  Address switch_;
  std::optional<Address> slot_;
};

}  // namespace

DumpResult dump_in_place(Target& target, const Interpreter& ruby, const DumpOptions& options,
                         Sink& out, Monitor& monitor) {
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  InjectedPages pages(*injector, ruby.require("mmap"));
  ScriptThread thread(target, ruby, pages, monitor);
  const Address opened = thread.add_script(std::string(kOpenPipes));
  const Address ready = thread.add_script(std::string(kAwaitReader));
  WriteSwitch write_switch(ruby, pages, thread, ready);
  const Address dumped =
      thread.add_script(fmt::format(kDump, options.collect_first, options.free_slots_too));
  thread.start();

  const uint64_t descriptors = thread.await(opened);
  write_switch.install(target);
  injector->start_draining(static_cast<int>(descriptors >> 32), static_cast<int>(descriptors));
  thread.await(ready);
  const auto start = Clock::now() - ScriptThread::kLookInterval;  // at the earliest
  thread.await(dumped);
  const Duration without_gvl = Clock::now() - start;
  injector->finish_draining(out);
  write_switch.remove();
  return {injector->pause() + without_gvl};
}

}  // namespace biopsy::ruby
