#include "ruby/exact/agent.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <functional>
#include <string>

#include "ruby/exact/code.h"
#include "ruby/live/resident_script.h"
#include "target/live_process.h"

namespace biopsy::ruby::exact {
namespace {

constexpr Duration kRenewalInterval = std::chrono::seconds(1);

constexpr std::string_view kAimScript =
#include "aim.rb.inc"
    ;

// The agent starts after an odd answer.
enum Answer : uint8_t { kStarted = 1, kHasRactors = 2, kStartedWithJit = 3, kHasJit = 4 };
constexpr std::string_view kQuestion =
    "if defined?(::Ractor) && ::Ractor.count > 1 then 2 "
    "elsif %i[YJIT ZJIT MJIT RJIT].any? {{ |name| ::RubyVM.const_defined?(name, false) && "
    "(jit = ::RubyVM.const_get(name)).respond_to?(:enabled?) && jit.enabled? }} then {} else 1 end";

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Focus focus_of(const ProfileOptions& options) {
  Focus focus{.most_calls = options.most_calls.value_or(UINT64_MAX)};
  std::string_view method = options.focus;
  method.copy(focus.whole, kLongestName - 1);
  if (const size_t at = method.find_last_of("#."); at != std::string_view::npos) {
    method.substr(0, at).copy(focus.owner, kLongestName - 1);
    focus.separator = static_cast<unsigned char>(method[at]);
    method.remove_prefix(at + 1);
  }
  method.copy(focus.method, kLongestName - 1);
  if (options.focus.size() >= kLongestName || options.focus.find(' ') != std::string::npos ||
      (focus.separator != 0 && (method.empty() || focus.owner[0] == 0))) {
    throw UsageError(fmt::format("'{}' is not the name of a method.", options.focus),
                     "Write it as 'Cart#total', 'Cart.find' or 'total'.");
  }
  return focus;
}

Imports imports_of(const Interpreter& ruby) {
  Imports imports{};
#define IMPORT(name) imports.name = ruby.require(#name).value()
  IMPORT(clock_gettime);
  IMPORT(madvise);
  IMPORT(rb_add_event_hook2);
  IMPORT(rb_remove_event_hook);
  IMPORT(rb_data_typed_object_wrap);
  IMPORT(rb_gc_register_mark_object);
  IMPORT(rb_gc_mark);
  IMPORT(rb_intern);
  IMPORT(rb_intern3);
  IMPORT(rb_utf8_encoding);
  IMPORT(rb_funcallv);
  IMPORT(rb_mod_name);
  IMPORT(rb_string_value_cstr);
  IMPORT(rb_attr_get);
  IMPORT(rb_tracepoint_new);
  IMPORT(rb_tracepoint_disable);
  IMPORT(rb_tracearg_from_tracepoint);
  IMPORT(rb_cObject);
  IMPORT(rb_const_get);
  IMPORT(rb_utf8_str_new_cstr);
  IMPORT(rb_thread_main);
  IMPORT(rb_postponed_job_register_one);
  if (ruby.is_at_least(3, 2)) IMPORT(rb_class_attached_object);
#undef IMPORT
  return imports;
}

Offsets offsets_of(const Layout& layout) {
  Offsets offsets{};
#define COPY(name) offsets.name = layout.name
  COPY(context_stack);
  COPY(context_stack_words);
  COPY(frame_bytes);
  COPY(frame_iseq);
  COPY(frame_environment);
  COPY(imemo_method);
  COPY(imemo_special_variables);
  COPY(special_variables_method);
  COPY(method_definition);
  COPY(definition_name);
  COPY(singleton_flag);
#undef COPY
  return offsets;
}

// Only the pages that get used take memory. Where the kernel cannot wipe them in a forked child,
// the lease ends the hooks there.
Address map_arena(Injector& injector, const Interpreter& ruby) {
  constexpr uint64_t kNone = ~uint64_t{0};
  const uint64_t arena =
      injector.call(ruby.require("mmap"), {0, sizeof(Arena), PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, kNone, 0});
  if (arena == kNone) throw Error("the process cannot map the memory to count calls in.");
  injector.call(ruby.require("madvise"), {arena, sizeof(Arena), MADV_WIPEONFORK});
  return Address(arena);
}

ResidentScript::Definition definition(const Interpreter& ruby, const Layout& layout) {
  constexpr std::hash<std::string_view> kHash;
  static const std::string name =
      fmt::format("exact {:x}", kHash(agent_code()) ^ kHash(kAimScript));
  const auto add = [&](InjectedPages& pages, ScriptThread& thread, Address answer) {
    const Setup setup{.imports = imports_of(ruby),
                      .at = offsets_of(layout),
                      .arena = map_arena(pages.injector(), ruby).value(),
                      .aim_script = pages.add_text(std::string(kAimScript)).value()};
    const Address address = pages.reserve(sizeof setup);
    pages.injector().write(address, bytes_of(setup));
    thread.add_step({pages.add(agent_code()), {address, Operand::word_at(answer)}});
    return address;
  };
  return {.name = name, .source = "0", .native = {agent_code().size() + kAimScript.size(), add}};
}

Answer ask_to_start(ResidentScript& script, Answer under_jit, Injector& injector,
                    Monitor& monitor) try {
  return static_cast<Answer>(
      script.call(fmt::format(kQuestion, int{under_jit}), injector, monitor));
} catch (const ResidentScript::Raised& raised) {
  // Any Ractor may take the job, and only the main one may evaluate it.
  if (raised.exception() != "Ractor::IsolationError") throw;
  return kHasRactors;
}

Unsafe jit_refusal(const Target& target, Reach reach) {
  return Unsafe(
      fmt::format(
          "{} runs a JIT, and {}", target.name(),
          reach == Reach::kAllCalls
              ? "hooking every call would cost it most of its gain until it restarts."
              : "a hook makes it compile everything again, while the old code keeps its room."),
      "Sample it with `biopsy profile`, or accept that with --skip-check jit.");
}

Duration clock_offset_of(const Target& target) {
  if (const auto time = target.monotonic_time()) return *time - Clock::now().time_since_epoch();
  throw Error(
      fmt::format("{} has another clock than biopsy, so its calls cannot be timed.", target.name()),
      "Run biopsy in its time namespace (nsenter --time), or sample with `biopsy profile`.");
}

}  // namespace

void require_started(const Target& target) {
  // It is set once the interpreter is whole, and turns to its command line.
  if (target.read<uint64_t>(Interpreter(target).require("rb_argv0")) != 0) return;
  throw Error(fmt::format("Ruby is still starting in {}.", target.name()),
              "Let the program run further, and try again.");
}

Agent::Agent(Target& target, const Interpreter& ruby, const Layout& layout,
             const ProfileOptions& options, Reach reach, Monitor& monitor)
    : target_(target), reach_(reach), clock_offset_(clock_offset_of(target)), run_(now()) {
  const Request request{run_, reach, focus_of(options)};
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  memory_ = dynamic_cast<LiveProcess&>(target).open_memory_for_writing();
  auto script =
      ResidentScript::find_or_install(target, ruby, definition(ruby, layout), *injector, monitor);
  arena_ = target.read<Address>(script.native_data() + offsetof(Setup, arena));
  if (const auto other = target.read<Header>(arena_); other.run != 0 && other.lease_end > now()) {
    throw Error(fmt::format("another biopsy is counting or timing the calls of {}.", target.name()),
                fmt::format("Let it end. One whose biopsy was killed ends within {}.",
                            format_duration(Duration(kLease))));
  }
  injector->write(script.native_data() + offsetof(Setup, request), bytes_of(request));
  const bool spares_jit = target.safeguards().check_jit;
  const Answer answer =
      ask_to_start(script, spares_jit ? kHasJit : kStartedWithJit, *injector, monitor);
  if (answer == kHasJit) throw jit_refusal(target, reach);
  if (answer == kHasRactors) {
    throw Error(target.name() + " has several Ractors, and hooking calls under them is not safe.",
                "Sample it with `biopsy profile`.");
  }
  found_jit_ = answer == kStartedWithJit;
  pause_ = injector->pause();
}

// Ending the lease lets the agent free its memory.
Agent::~Agent() {
  try {
    stop();
    write_header(offsetof(Header, lease_end), 0);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lease ends by itself
  }
}

std::optional<Header> Agent::header() const try {
  const auto header = target_.try_read<Header>(arena_);
  const bool is_ours = header && header->run == run_ && header->last_node < kMostNodes &&
                       header->last_function < kMostFunctions && header->last_fiber < kMostFibers &&
                       (reach_ == Reach::kFocusAlone || header->calls_ended <= kMostDurations);
  return is_ours ? header : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // the process has exited
}

uint64_t Agent::now() const {
  return (Clock::now().time_since_epoch() + clock_offset_).count();
}

void Agent::renew_lease() {
  if (Clock::now() - renewed_at_ < kRenewalInterval) return;
  renewed_at_ = Clock::now();
  write_header(offsetof(Header, lease_end), now() + kLease);
}

void Agent::stop() {
  const auto state = header();
  if (state && state->wants_stop == 0) write_header(offsetof(Header, wants_stop), 1);
}

void Agent::write_header(size_t offset, uint64_t word) const {
  const auto at = static_cast<off_t>((arena_ + offset).value());
  if (header() && pwrite(memory_.number(), &word, sizeof word, at) != sizeof word) {
    throw Error(fmt::format("the memory of {} cannot be written.", target_.name()));
  }
}

}  // namespace biopsy::ruby::exact
