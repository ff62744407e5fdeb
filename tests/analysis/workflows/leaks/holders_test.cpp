#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "attach/targets/ptrace_target.h"
#include "commands/heap/sources/live_dump.h"
#include "heap/queries/holders.h"
#include "registry/registry.h"
#include "report/growth/resident_report.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "support/programs/ruby_holder.h"
#include "workflows/leaks/resident_size.h"

namespace biopsy::test {
namespace {

constexpr uint64_t kMiB = 1 << 20;

ResidentSize explain(const Process& program) {
  PtraceTarget target(program.pid(), build_path("biopsy"));
  Monitor monitor;
  const auto heap = take_heap(known_runtimes().detect(target), target, {}, {}, monitor).heap;
  const HeapReader& reader = known_runtimes().detect(target).require<HeapReader>(target);
  const uint64_t live = Holders(heap->graph(), monitor).reachable_bytes();
  const ResidentSize size =
      ResidentMappings(target).account_for(reader, *heap, live, 0, 0).resident;
  const double kernels = std::stod(status_of(program.pid(), "VmRSS")) * 1024;
  CHECK(static_cast<double>(size.total()) == doctest::Approx(kernels).epsilon(0.05));
  CHECK(size.mapped_files > kMiB);
  return size;
}

TEST_CASE("a Ruby's resident size is split into what it planted") {
  Process program({"/usr/bin/ruby", "-e", R"(
    GC.disable
    KEPT = Array.new(512) { "k" * 65_536 }
    256.times { "g" * 65_536 }
    FIBERS = Array.new(500) { Fiber.new { Fiber.yield }.tap(&:resume) }
    puts "ready"
    $stdout.flush
    sleep)"});
  program.wait_for("ready");
  const ResidentSize size = explain(program);
  CHECK(size.live_objects > 32 * kMiB);
  CHECK(size.live_objects < 42 * kMiB);
  CHECK(size.garbage_and_free > 15 * kMiB);
  CHECK(size.garbage_and_free < 24 * kMiB);
  CHECK(size.stacks > 500 * 4096);
}

TEST_CASE("a Crystal program's resident size is split into what it planted") {
  Process program({crystal_program("resident")});
  program.wait_for("ready");
  const ResidentSize size = explain(program);
  CHECK(size.live_objects > 31 * kMiB);
  CHECK(size.live_objects < 36 * kMiB);
  CHECK(size.malloc > 14 * kMiB);
  CHECK(size.malloc < 20 * kMiB);
  CHECK(size.stacks > 12 * kMiB);
}

TEST_CASE("the report marks estimates, and ends with the whole") {
  const ResidentSize size{.live_objects = 3 * kMiB, .mapped_files = kMiB};
  const Table table = describe(size);
  CHECK(table.rows[0][0].lines[0].text == "live objects (estimate)");
  CHECK(table.rows[0][2].lines[0].text == "75%");
  CHECK(table.rows.back()[1].lines[0].text == "4.0 MiB");

  StringSink out;
  JsonWriter json(out);
  write_json(json, size, -8);
  CHECK_CONTAINS(
      out.text(),
      R"({"bytes":4194304,"growth_bytes":-8,"fragmented":null,"parts":[{"name":"live_objects","bytes":3145728,)");
  CHECK_CONTAINS(out.text(),
                 R"({"name":"mapped_files","bytes":1048576,"estimated":false,"free_bytes":null})");
}

}  // namespace
}  // namespace biopsy::test
