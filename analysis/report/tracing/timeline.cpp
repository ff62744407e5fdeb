#include "report/tracing/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/io/json_writer.h"
#include "report/tracing/usage_report.h"

namespace biopsy {
namespace {

[[noreturn]] void fail() {
  throw Error("cannot keep the timeline in a temporary file: " + describe_errno(errno) + ".",
              "Make room in /tmp, or leave the timeline out.");
}

std::string in_microseconds(Duration time) {
  return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
}

void write_track_name(const char* kind, size_t track, const std::string& name, Sink& out) {
  out.write(fmt::format(R"({{"ph":"M","pid":1,"tid":{},"name":"{}","args":{{"name":{}}}}})", track,
                        kind, json_quoted(name)));
}

}  // namespace

Timeline::Timeline() : file_(std::tmpfile(), std::fclose) {
  if (!file_) fail();
}

void Timeline::add(const Slice& slice) {
  start_ = std::min(start_, slice.start);
  if (slice.kind == Slice::Kind::kIdle) return;  // a gap shows it best
  if (std::fwrite(&slice, sizeof slice, 1, file_.get()) != 1) fail();
}

void Timeline::write(const Usage& usage, Sink& out) const {
  out.write("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n");
  write_track_name("process_name", 0, usage.source, out);
  for (size_t thread = 0; thread < usage.threads.size(); ++thread) {
    out.write(",\n");
    write_track_name("thread_name", thread + 1, label_of(usage.threads[thread], usage.method), out);
  }
  std::vector<std::string> descriptions;
  for (const FiberUsage& fiber : usage.fibers) {
    descriptions.push_back(fmt::format(R"("cat":"fiber","name":{},"args":{{"id":"{}"}})",
                                       json_quoted(label_of(fiber, usage.standard_library)),
                                       to_string(fiber.id)));
  }
  const std::string collector = R"("cat":"gc","name":"garbage collection")";
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) fail();
  for (Slice slice; std::fread(&slice, sizeof slice, 1, file_.get()) == 1;) {
    out.write(fmt::format(
        ",\n{{\"ph\":\"X\",\"pid\":1,\"tid\":{},\"ts\":{},\"dur\":{},{}}}", slice.thread + 1,
        in_microseconds(slice.start - start_), in_microseconds(slice.length),
        slice.kind == Slice::Kind::kFiber ? descriptions[slice.fiber] : collector));
  }
  if (std::ferror(file_.get()) != 0) fail();
  out.write("\n]}\n");
}

}  // namespace biopsy
