#include "ruby/call_counter/agent.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "ruby/call_counter/code.h"
#include "target/live_process.h"
#include "target/symbols/modules.h"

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
  IMPORT(mmap);
  IMPORT(munmap);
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
  IMPORT(rb_objspace_each_objects);
  IMPORT(rb_iseq_trace_set);
  IMPORT(rb_iseqw_to_iseq);
  IMPORT(rb_ary_entry);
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
  COPY(iseq_body);
  COPY(body_words);
  COPY(body_code);
#undef COPY
  return offsets;
}

// Where the kernel cannot wipe it in a forked child, the lease ends the hooks there.
Address map_control(Injector& injector, const Interpreter& ruby) {
  constexpr uint64_t kNone = ~uint64_t{0};
  const uint64_t page = injector.call(
      ruby.require("mmap"),
      {0, sizeof(Control), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, kNone, 0});
  if (page == kNone) throw Error("the process cannot map a page for our code.");
  injector.call(ruby.require("madvise"), {page, sizeof(Control), MADV_WIPEONFORK});
  return Address(page);
}

// Constants that hold addresses are relocated, so they lie in a writable segment too.
Rewriting rewriting_of(const Target& target, const Interpreter& ruby) {
  const Modules modules(target);
  const Module* module = modules.at(ruby.require("rb_protect"));
  Rewriting rewriting{
      .flags = ruby.find("ruby_vm_event_enabled_global_flags").value_or(Address()).value()};
  if (module == nullptr) return rewriting;
  for (const Module::Segment& segment : module->segments()) {
    if (!segment.writable) continue;
    const uint64_t start = (segment.start.value() + 7) / 8 * 8;
    const uint64_t end = (segment.start + segment.size).value() / 8 * 8;
    if (rewriting.constants[0] == 0) std::ranges::copy(std::array{start, end}, rewriting.constants);
    std::ranges::copy(std::array{start, end}, rewriting.variables);
  }
  return rewriting;
}

ResidentScript::Definition definition(const Target& target, const Interpreter& ruby,
                                      const Layout& layout) {
  constexpr std::hash<std::string_view> kHash;
  static const std::string name =
      fmt::format("exact {:x}", kHash(agent_code()) ^ kHash(kAimScript) ^ kHash(job_code()));
  const auto add = [&](InjectedPages& pages, JobBuilder& job, Address answer) {
    const Setup setup{.imports = imports_of(ruby),
                      .at = offsets_of(layout),
                      .control = map_control(pages.injector(), ruby).value(),
                      .aim_script = pages.add_text(std::string(kAimScript)).value(),
                      .rewriting = rewriting_of(target, ruby)};
    const Address address = pages.reserve(sizeof setup);
    pages.injector().write(address, bytes_of(setup));
    job.add_step({pages.add_code(agent_code()), {address, Operand::word_at(answer)}});
    return address;
  };
  return {.name = name, .native = {agent_code().size() + kAimScript.size(), add}};
}

// Hooking walks the whole heap with the GVL held, and so does putting the instructions back.
void check_cost(Target& target, Reach reach) {
  constexpr Duration kWalkOfAMebibyte = std::chrono::microseconds(100);
  constexpr uint64_t kMostUsedByATimer = 12 << 20;
  const auto& process = dynamic_cast<LiveProcess&>(target);
  const auto usage = process.processes().usage(process.pid());
  target.check_stop(std::chrono::milliseconds(5) +
                    (usage ? usage->resident_bytes >> 20 : 0) * kWalkOfAMebibyte);
  target.check_needs({.memory = reach == Reach::kAllCalls ? sizeof(Arena) : kMostUsedByATimer,
                      .address_space = sizeof(Arena)},
                     "hooking the calls of " + target.name());
}

// For tidying up, which Ctrl-C must not cut short, and which the agent can also do later.
class BriefPatience : public Monitor {
 public:
  void check() override {
    if (Clock::now() > deadline_) throw Error("it ran no Ruby code.");
  }

 private:
  Clock::time_point deadline_ = Clock::now() + std::chrono::seconds(1);
};

Answer ask_to_start(ResidentScript& script, Answer under_jit, Injector& injector,
                    Monitor& monitor) try {
  return static_cast<Answer>(
      script.call(fmt::format(kQuestion, int{under_jit}), injector, monitor));
} catch (const ResidentScript::Raised& raised) {
  // Any Ractor may take the job, and only the main one may evaluate it.
  if (raised.exception() != "Ractor::IsolationError") throw;
  return kHasRactors;
}

Unsafe jit_refusal(const Target& target) {
  return Unsafe(
      fmt::format("{} runs a JIT, and a hook makes it compile everything again, while the old code "
                  "keeps its room until a restart.",
                  target.name()),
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
  const bool spares_jit = target.safeguards().check_jit;
  const Request request{run_, reach, focus_of(options), spares_jit ? 1U : 0U};
  check_cost(target, reach);
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  memory_ = dynamic_cast<LiveProcess&>(target).open_memory_for_writing();
  ResidentScript& script = script_.emplace(
      ResidentScript::find_or_install(target, ruby, definition(target, ruby, layout), *injector));
  control_ = Address(setup().control);
  if (const auto other = target.read<Header>(control_); other.run != 0 && other.lease_end > now()) {
    throw Error(fmt::format("another biopsy is counting or timing the calls of {}.", target.name()),
                fmt::format("Let it end. One whose biopsy was killed ends within {}.",
                            format_duration(Duration(kLease))));
  }
  injector->write(script.native_data() + offsetof(Setup, request), bytes_of(request));
  const Answer answer =
      ask_to_start(script, spares_jit ? kHasJit : kStartedWithJit, *injector, monitor);
  if (answer == kHasJit) throw jit_refusal(target);
  if (answer == kHasRactors) {
    throw Error(target.name() + " has several Ractors, and hooking calls under them is not safe.",
                "Sample it with `biopsy profile`.");
  }
  found_jit_ = answer == kStartedWithJit;
  arena_ = Address(setup().arena);
  can_restore_ = reach != Reach::kAllCalls || setup().rewriting.is_due != 0;
  if (!target.stands_still()) pause_ = injector->pause() + script.time_taken();
  target.safeguards().warn_if_over(pause_, monitor);

  const Phase phase = header().value_or(Header()).phase;
  if (phase != Phase::kNoRoom && phase != Phase::kLasting) return;
  write_header(offsetof(Header, lease_end), 0);
  ask_to_tidy_up(*injector, monitor);
  if (phase == Phase::kNoRoom) throw Error("the process cannot map the memory to count calls in.");
  throw Unsafe(fmt::format("in this build of Ruby, hooking every call would leave {} slower until "
                           "it restarts.",
                           target.name()),
               "Sample it with `biopsy profile`, or accept that with --skip-check jit.");
}

Agent::~Agent() {
  end();
}

Setup Agent::setup() const {
  return target_.read<Setup>(script_->native_data());
}

void Agent::ask_to_tidy_up(Injector& injector, Monitor& monitor) {
  script_->call("0", injector, monitor);
}

// Ending the lease lets the agent tidy up, which a busy process does at once. A debugger's process
// is not made to run for that.
void Agent::end() noexcept try {
  if (std::exchange(has_ended_, true) || !header()) return;
  stop();
  write_header(offsetof(Header, lease_end), 0);
  if (target_.stands_still() || !target_.is_live()) return;
  BriefPatience patience;
  let_script_run(target_, patience);
  if (setup().arena != 0) {
    const std::unique_ptr<Injector> injector = target_.open_injector(patience);
    ask_to_tidy_up(*injector, patience);
    pause_ += injector->pause();
  }
  if (reach_ == Reach::kAllCalls) pause_ += Duration(setup().rewriting.nanoseconds);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it does at its next call
}

std::optional<Header> Agent::header() const try {
  const auto header = target_.try_read<Header>(control_);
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
  const auto at = static_cast<off_t>((control_ + offset).value());
  if (header() && pwrite(memory_.number(), &word, sizeof word, at) != sizeof word) {
    throw Error(fmt::format("the memory of {} cannot be written.", target_.name()));
  }
}

}  // namespace biopsy::ruby::exact
