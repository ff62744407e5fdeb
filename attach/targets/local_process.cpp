#include "attach/targets/local_process.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <tuple>

#include "attach/arch/machine.h"
#include "attach/budgets/copy_cost.h"
#include "attach/budgets/limit_reader.h"
#include "attach/budgets/needs.h"
#include "attach/budgets/tracing_limit.h"
#include "attach/procfs/file_locks.h"
#include "attach/procfs/pages.h"
#include "attach/procfs/proc.h"
#include "attach/procfs/proc_thread.h"
#include "attach/procfs/process_table.h"
#include "attach/procfs/regular_file.h"
#include "attach/procfs/sockets.h"
#include "attach/stack_sampling/tap.h"
#include "attach/targets/refusal.h"
#include "attach/targets/stub.h"
#include "base/budget/budget.h"
#include "base/share_out.h"
#include "target/symbols/loaded_image.h"
#include "target/ticker.h"

namespace biopsy {

// A thread's id, as `top -H` shows it, stands for its process.
LocalProcess::LocalProcess(int pid, std::string executable)
    : pid_(static_cast<int>(proc::status(pid).number("Tgid").value_or(pid))),
      executable_(std::move(executable)) {
  machine::require_supported();
  // Short of them, every look into /proc would fail as if the process had gone.
  constexpr rlim_t kLeastDescriptors = 64;
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < kLeastDescriptors) {
    throw Error(fmt::format("biopsy itself may open only {} descriptors.", files.rlim_cur),
                fmt::format("Run it after `ulimit -n {}`, or more.", kLeastDescriptors));
  }
  // It takes the same permission as attaching does.
  const Descriptor memory(open(proc::path(pid_, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory || !proc::is_alive(pid_)) throw explain_refusal(pid_);
}

std::unique_ptr<ProcessPages> LocalProcess::open_pages() const {
  std::unique_ptr<ProcessPages> pages = proc::open_pages(pid_);
  if (!pages) throw explain_refusal(pid_);
  return pages;
}

std::unique_ptr<LimitReader> LocalProcess::open_limits() const {
  return open_limit_reader(pid_);
}

Descriptor LocalProcess::open_memory_for_writing() const {
  Descriptor memory(open(proc::path(pid_, "mem").c_str(), O_WRONLY | O_CLOEXEC));
  if (!memory) throw explain_refusal(pid_);
  return memory;
}

size_t LocalProcess::read_some(Address address, std::span<std::byte> into) const {
  const size_t count = proc::read_memory(pid_, address, into);
  if (count < into.size() && errno == ESRCH) throw process_exited(pid_);
  return count;
}

// The kernel looks up each piece's mapping and page, which is slow enough to share where there are
// thousands. That shortens a stop too.
void LocalProcess::read_pieces(std::span<Piece> pieces) const {
  constexpr size_t kWorthAThread = 2048;
  const auto read_all = [&](std::span<Piece> rest) {
    while (!rest.empty()) {
      const size_t filled = proc::read_whole_pieces(pid_, rest);
      if (filled == 0) Target::read_pieces(rest.first(1));
      rest = rest.subspan(std::max<size_t>(filled, 1));
    }
  };
  if (pieces.size() < kWorthAThread) return read_all(pieces);
  share_out(pieces.size(), kWorthAThread / 8,
            [&](size_t from, size_t to) { read_all(pieces.subspan(from, to - from)); });
}

std::string LocalProcess::name() const {
  return fmt::format("process {}", pid_);
}

std::map<int, ClientSocket> LocalProcess::client_sockets() const {
  return proc::client_sockets(pid_);
}

std::optional<std::vector<ListeningSocket>> LocalProcess::listening_sockets() const {
  return proc::listening_sockets(pid_);
}

FileLock LocalProcess::file_lock_of(int descriptor) const {
  return proc::file_lock_of(pid_, descriptor);
}

std::optional<Duration> LocalProcess::cpu_time_of(int thread) const {
  const auto turns = proc::turns_of(pid_, thread);
  return turns ? std::optional(turns->ran) : std::nullopt;
}

// In another time namespace its clock has an offset.
std::optional<Duration> LocalProcess::monotonic_time() const {
  if (read_whole_file(proc::path(pid_, "timens_offsets")) !=
      read_whole_file("/proc/self/timens_offsets")) {
    return std::nullopt;
  }
  return Clock::now().time_since_epoch();
}

Duration LocalProcess::lead_of_timers() const {
  timespec boot{};
  clock_gettime(CLOCK_BOOTTIME, &boot);
  const Duration lead =
      std::chrono::seconds(boot.tv_sec) + Duration(boot.tv_nsec) - Clock::now().time_since_epoch();
  if (lead < std::chrono::milliseconds(1)) return {};
  // An event loop makes its timer before the program opens much.
  constexpr int kLatestTimer = 64;
  for (int number = 0; number < kLatestTimer; ++number) {
    const proc::Fields facts(proc::path(pid_, fmt::format("fdinfo/{}", number)));
    if (facts.number("clockid") == uint64_t{CLOCK_BOOTTIME}) return lead;
  }
  return {};
}

std::vector<Mapping> LocalProcess::mappings() const {
  const std::string maps = read_whole_file(proc::path(pid_, "maps")).value_or("");
  if (maps.empty()) throw explain_refusal(pid_);
  return parse_mappings(maps);
}

Address LocalProcess::entry_point() const {
  if (const auto entry = proc::auxiliary_value(pid_, AT_ENTRY)) return Address(*entry);
  throw process_exited(pid_);
}

Descriptor LocalProcess::open_mapped_file(const Mapping& mapping) const {
  if (mapping.inode == 0) return {};
  const std::string range =
      fmt::format("map_files/{:x}-{:x}", mapping.start.value(), mapping.end.value());
  // Only root may follow map_files. The others lead to a file that may not be the mapped one.
  if (auto file = open_regular(proc::path(pid_, range))) return file;
  if (auto file = open_if_regular(locate(proc::path(pid_, "exe")), mapping.inode)) return file;
  // An overlay file system shows one inode in maps and another in stat.
  if (mapping.deleted) return {};
  return open_path(mapping.path);
}

Descriptor LocalProcess::open_path(const std::string& path) const {
  return open_if_regular(locate_in_root(pid_, path));
}

bool LocalProcess::has_ended() const {
  return !proc::has_memory(pid_);
}

bool LocalProcess::let_run(Duration duration, Monitor& monitor) {
  const SampledRun::End end = run_with({}, duration, monitor).end;
  if (end == SampledRun::End::kInterrupted) throw Cancelled();
  if (end == SampledRun::End::kExited) throw process_exited(pid_);
  return end == SampledRun::End::kElapsed;
}

SampledRun LocalProcess::run_with(const Sampler& sampler, std::optional<Duration> duration,
                                  Monitor& monitor) {
  using End = SampledRun::End;
  const auto start = Clock::now();
  const auto left = [&] { return duration ? *duration - (Clock::now() - start) : stretch_; };
  // A debugger takes its time to stop and continue, and whatever ran last is not running meanwhile.
  Sampler while_running = sampler;
  if (sampler.tick && sampler.jittered && stands_still()) {
    while_running.tick = [&] {
      return proc::status(pid_).text("State").starts_with('t') || sampler.tick();
    };
  }
  Ticker ticker(while_running);
  End end = End::kElapsed;
  try {
    for (;;) {
      end = run_briefly(std::min(stretch_, left()), ticker);
      // In this order: a tick fails because of an exit, and an exit may be due to Ctrl-C.
      if (end == End::kElapsed && ticker.is_done()) end = End::kDone;
      if (has_ended()) end = End::kExited;
      monitor.check();
      if (end != End::kElapsed || left() <= Duration()) break;
      if (sampler.meanwhile) sampler.meanwhile();
    }
  } catch (const Cancelled&) {
    end = End::kInterrupted;
  } catch (const Error&) {
    if (!has_ended()) throw;
    end = End::kExited;
  }
  const Duration elapsed = Clock::now() - start;
  const std::exception_ptr failure = ticker.finish();
  if (failure && !has_ended()) std::rethrow_exception(failure);
  return {end, elapsed};
}

const ProcessTable& LocalProcess::processes() const {
  return local_processes();
}

void LocalProcess::follow_closely(Duration stretch) {
  if (!stands_still()) stretch_ = stretch;
}

int LocalProcess::own_id_of_main_thread() const {
  return proc::innermost_id(pid_);
}

std::unique_ptr<KernelThread> LocalProcess::watch_thread(int own_id) const {
  return thread_finder_.open(own_id);
}

std::unique_ptr<StackTap> LocalProcess::tap_stacks(const StackTap::Plan& plan) const {
  return sampling::open_tap(*this, plan, stopping_guardian());
}

void LocalProcess::check_room(uint64_t bytes) const try {
  Budget::current().claim(bytes);
} catch (const OverBudget& refusal) {
  throw Unsafe(refusal.error().what(), refusal.error().next_step());
}

void LocalProcess::check_needs(const Needs& needs, const std::string& job) const {
  biopsy::check_needs(pid_, needs, job, safeguards());
}

bool LocalProcess::limit_tracing(const TracingState& state) {
  return start_tracing_limit(executable_, pid_, state, safeguards());
}

guardian::Subject LocalProcess::subject_with_stub() const {
  return {pid_, safeguards(), find_room_for_stub(*this)};
}

std::string LocalProcess::original_code(Address address, const Memory& shown) const {
  std::string code = shown.read_bytes(address, machine::breakpoint().size());
  const std::vector<Mapping> all = mappings();
  const Mapping* mapping = find_mapping(all, address);
  if (code != machine::breakpoint() || mapping == nullptr) return code;
  const auto offset = static_cast<off_t>(mapping->file_offset + (address - mapping->start));
  std::ignore = pread(open_mapped_file(*mapping).number(), code.data(), code.size(), offset);
  return code;
}

void LocalProcess::remove_stale_breakpoint(const Memory& shown, Injector& injector) const {
  const auto place = find_export(LoadedImage::all_in(*this), "_dl_debug_state");
  if (!place) return;
  const std::string original = original_code(*place, shown);
  if (original != shown.read_bytes(*place, original.size())) injector.write(*place, original);
}

Duration LocalProcess::check_cost_of_copy(const Safeguards& safeguards) const {
  return check_copy_cost(pid_, *recent_mappings(), safeguards);
}

}  // namespace biopsy
