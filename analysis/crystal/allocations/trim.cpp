#include "crystal/allocations/trim.h"

#include <fmt/core.h>

#include <algorithm>

#include "target/injected_pages.h"
#include "target/live_process.h"
#include "target/symbols/loaded_image.h"

namespace biopsy::crystal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWait = 10s;

// Our call blocks the collector's signal. If one thread collected while a second, stopped by that,
// held a lock of malloc's, all three would wait for ever.
void require_few_threads(Target& target) {
  const LiveProcess& process = require_running(target, "malloc can be trimmed");
  const auto threads = std::ranges::count_if(
      process.processes().thread_names(process.pid()), [](const std::string& name) {
        return !name.starts_with("GC-marker") && !name.starts_with("iou-");
      });
  if (threads <= (target.stands_still() ? 1 : 2)) return;
  throw Unsafe(fmt::format("{} runs {} threads, so a trim from outside could deadlock with its "
                           "collector.",
                           target.name(), threads),
               target.stands_still() ? "Detach, and run `biopsy heap trim` in the shell."
                                     : "Have the program call malloc_trim(0) itself.");
}

}  // namespace

Duration trim_malloc(Target& target, const native::TrimCall& trim, Monitor& monitor) {
  require_few_threads(target);
  target.check_intrusion(Intrusion::kInPlace);
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  Address text;
  if (!trim.text.empty()) {
    const auto mmap = find_export(LoadedImage::all_in(target), "mmap");
    if (!mmap) throw Unsafe(target.name() + " does not export mmap, which the trim needs.");
    InjectedPages pages(*injector, *mmap);
    text = pages.add_text(trim.text);
    pages.write();
  }
  for (const auto end = Clock::now() + kLongestWait; Clock::now() < end;) {
    const Registers registers = injector->main_thread();
    if (registers.waits_for_events() &&
        injector->call_if_at(registers.stack_pointer(), trim.function, trim.arguments(text))) {
      return injector->pause();
    }
    if (!target.let_run(20ms, monitor)) break;
  }
  throw Error(target.name() + " reached no safe point: it never waited in its event loop.",
              "Try again when it is less busy.");
}

}  // namespace biopsy::crystal
