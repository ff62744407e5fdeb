#include "ruby/heap/dump_in_place.h"

#include <fmt/core.h>

#include "ruby/injection/resident_script.h"

namespace biopsy::ruby {
namespace {

enum Variable : uint8_t { kReader };

// Opens a pipe, and gives the descriptor to write to once we have cleared the reader's, which says
// that we are reading. The pipe is made blocking (4 is F_SETFL), since the dump does not go through
// Ruby's IO. Looking at a file lets other threads run; on 4.0, Thread.pass would end the sleep that
// the job has interrupted.
constexpr std::string_view kPrepare = R"(
::IO.pipe.then do |reader, writer; now, late|
  ::Thread.current[:biopsy] = [writer, {}, {}]
  now = -> {{ ::Process.clock_gettime(::Process::CLOCK_MONOTONIC) }}
  late = now.() + {}
  $biopsy_dump_reader = reader.fileno + 1
  ::File.exist?("/".freeze) while $biopsy_dump_reader != 0 && now.() < late
  [writer.close, ::Thread.current[:biopsy] = nil] if $biopsy_dump_reader != 0
  $biopsy_dump_reader = 0
  reader.close
  writer.fcntl(4, 0)
  writer.fileno
end
)";

// Disabling the collector ends its sweep, which 2.7 would otherwise do after it has listed the
// roots.
constexpr std::string_view kDump = R"(
::Thread.current[:biopsy].then do |writer, collect, full|
  ::Thread.current[:biopsy] = nil
  ::GC.start if collect
  ::GC.enable unless ::GC.disable
  ::ObjectSpace.__send__({})
  1
ensure
  writer.close
end
)";

std::string_view arguments_of_dump(const Interpreter& ruby) {
  if (ruby.is_at_least(3, 2)) return ":_dump_all, writer, full, nil, 0";
  return ruby.is_at_least(3, 0) ? ":_dump_all, writer, full, nil"
                                : ":dump_all, output: writer, full: full";
}

// Releases 3.0 to 3.3 dump through rb_io_bufwrite, which gives up the GVL every 4 KiB: the heap
// changes under the dump, and in a busy process the dump takes hours. So objspace.so is pointed at
// a switch, which the job itself sets to a plain write and back. Should we be killed, the switch
// stays, and leads where it always did. Gives the switch.
Address add_dump(const Interpreter& ruby, InjectedPages& pages, JobBuilder& job, Address writer) {
  using Routine = Injector::Routine;
  const Address original = ruby.require("rb_io_bufwrite");
  const Address position = pages.reserve();
  const Address descriptor = pages.reserve();
  const Address plain_write = pages.add(Routine{{
      {ruby.require("write"),
       {Operand::word_at(descriptor), Operand::callers(1), Operand::callers(2)}},
  }});
  pages.injector().write(position, InjectedPages::bytes_of(original));
  job.add_step({ruby.require("rb_num2long"), {Operand::word_at(writer)}, descriptor});
  job.add_step(Routine::Step::store(plain_write, position));
  job.add_script(pages.add_text(fmt::format(kDump, arguments_of_dump(ruby))));
  job.add_clean_up(Routine::Step::store(original, position));
  return pages.add(Routine{{{Operand::word_at(position)}}});
}

std::optional<Address> find_write_slot(const Target& target) {
  for (const LoadedImage& image : LoadedImage::all_in(target)) {
    if (image.path().ends_with("/objspace.so")) return image.import_slot("rb_io_bufwrite");
  }
  return std::nullopt;
}

}  // namespace

DumpResult dump_in_place(Target& target, const Interpreter& ruby, const DumpOptions& options,
                         Sink& out, Monitor& monitor) {
  target.check_needs({.memory = 2 << 20, .descriptors = 2}, "a dump in " + target.name());
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  auto script = ResidentScript::find_or_install(
      target, ruby,
      {.name = "dump 2",
       .variables = {"$biopsy_dump_reader"},
       .native = {kDump.size(), std::bind_front(add_dump, std::cref(ruby))},
       .needs_objspace = true},
      *injector);

  std::optional<Address> slot;
  const auto start_reading = [&] {
    const uint64_t reader = script.variable(kReader);
    if (reader == 0) return;
    slot = find_write_slot(target);
    if (slot) injector->write(*slot, InjectedPages::bytes_of(script.native_data()));
    injector->start_draining(static_cast<int>(reader - 1));
    injector->write(script.address_of_variable(kReader), InjectedPages::bytes_of(Address(1)));
  };
  // Its thread waits that long should we be killed. A debugger holds it for part of the time.
  const int patience = target.stands_still() ? 5 : 2;
  script.call(fmt::format(kPrepare, options.collect_first, options.free_slots_too, patience),
              *injector, monitor, start_reading);
  injector->finish_draining(out);
  if (slot) injector->write(*slot, InjectedPages::bytes_of(ruby.require("rb_io_bufwrite")));
  return {injector->pause() + script.time_taken()};
}

}  // namespace biopsy::ruby
