#include "ruby/injection/script_job.h"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "ruby/injection/main_thread_wait.h"

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;
using Routine = Injector::Routine;

constexpr Duration kLookInterval = 20ms;
constexpr Duration kRepostInterval = 200ms;
constexpr Duration kLongestWaitToStart = 10s;

}  // namespace

JobBuilder::JobBuilder(Target& target, const Interpreter& ruby, InjectedPages& pages)
    : target_(target),
      ruby_(ruby),
      pages_(pages),
      binding_(pages.reserve()),
      eval_(pages.reserve()) {
  const Address intern = ruby.require("rb_intern");
  add_step({intern, {pages.add_text("eval")}, eval_});
  add_step({intern, {pages.add_text("TOPLEVEL_BINDING")}, binding_});
  add_step({ruby.require("rb_const_get"),
            {Operand::word_at(ruby.require("rb_cObject")), Operand::word_at(binding_)},
            binding_});
}

Address JobBuilder::add_script(Operand source) {
  const Address string = pages_.reserve();
  const Address result = pages_.reserve();
  add_step({ruby_.require("rb_str_new_cstr"), {source}, string});
  add_step({ruby_.require("rb_funcall"),
            {Operand::word_at(binding_), Operand::word_at(eval_), 1, Operand::word_at(string)},
            result});
  return result;
}

// With the steps so far, which prepare for a script.
void JobBuilder::require_objspace() {
  const Routine so_far = work_;
  add_script(pages_.add_text(
      "!::ObjectSpace.respond_to?(:trace_object_allocations_start) && "
      "($LOAD_PATH.resolve_feature_path('objspace.so')&.last or ::Kernel.raise(::LoadError))"));
  find_objspace_ = pages_.add(std::exchange(work_, so_far));
}

ScriptJob JobBuilder::finish() {
  const Address signal_handler = find_signal_handler();
  const auto import = [&](std::string_view name) { return ruby_.require(name).value(); };
  const JobState initial{.clock_gettime = import("clock_gettime"),
                         .rb_thread_current = import("rb_thread_current"),
                         .rb_protect = import("rb_protect"),
                         .rb_errinfo = import("rb_errinfo"),
                         .rb_obj_classname = import("rb_obj_classname"),
                         .dlopen = import("dlopen"),
                         .dlsym = import("dlsym"),
                         .rb_string_value_cstr = import("rb_string_value_cstr"),
                         .rb_provide = import("rb_provide"),
                         .rb_loaderror = import("rb_loaderror"),
                         .find_objspace = find_objspace_.value(),
                         .work = pages_.add(work_).value(),
                         .clean_up = pages_.add(clean_up_).value()};
  const Address state = pages_.reserve(sizeof initial);
  const Step post{ruby_.require("rb_postponed_job_register_one"),
                  {0, pages_.add_code(job_code()), state}};
  // Ruby's own signal handler is the one way to wake a sleeping main thread without ending its
  // sleep. Nothing can be trapped for SIGKILL, so nothing else comes of it.
  const ScriptJob job{.state = state,
                      .post = pages_.add(Routine{{post}}),
                      .post_and_wake = pages_.add(Routine{{post, {signal_handler, {SIGKILL}}}}),
                      .in_ruby = signal_handler};
  pages_.write();
  pages_.injector().write(state, {reinterpret_cast<const char*>(&initial), sizeof initial});
  return job;
}

// It is not exported, but Ruby installs it for all of these.
Address JobBuilder::find_signal_handler() {
  Routine queries;
  for (const uint64_t number : {SIGALRM, SIGHUP, SIGUSR1, SIGUSR2, SIGTERM, SIGQUIT, SIGINT}) {
    queries.steps.push_back(
        {ruby_.require("sigaction"), {number, 0, pages_.reserve(sizeof(struct sigaction))}});
  }
  const Address query = pages_.add(queries);
  pages_.write();
  pages_.injector().call(query, {});

  const std::vector<Mapping> mappings = target_.mappings();
  const Mapping* rubys_code = find_mapping(mappings, ruby_.require("rb_thread_create"));
  for (const Routine::Step& step : queries.steps) {
    const auto handler = target_.read<Address>(Address(step.arguments.back().value));
    if (rubys_code != nullptr && rubys_code->contains(handler)) return handler;
  }
  throw Error(target_.name() +
              " has replaced all of Ruby's signal handlers, so it cannot be roused.");
}

// Ruby 2.7 gives a job to the thread that last had the GVL, which may be asleep. Once woken, the
// main thread is that thread, so posting again works.
void ScriptJob::post_until_started(Target& target, Injector& injector, Monitor& monitor) const {
  const auto deadline = Clock::now() + kLongestWaitToStart;
  MainThreadWait wait;
  for (auto next_post = Clock::now(); target.read<JobState>(state).started == 0;
       let_script_run(target, monitor)) {
    if (Clock::now() > deadline) {
      throw Error(
          fmt::format("{} reached no safe point in {}: {}.", target.name(),
                      format_duration(kLongestWaitToStart),
                      wait.library.empty()
                          ? "it is suspended, or a thread keeps the GVL in native code"
                          : fmt::format("its main thread is blocked in a call from {}, which "
                                        "waking it would cut short",
                                        wait.library)),
          "Try again when its main thread runs Ruby code.");
    }
    if (Clock::now() < next_post) continue;
    const Registers registers = injector.main_thread();
    wait = examine_wait(target, registers, in_ruby);
    if (!wait.may_be_woken || !injector.call_if_at(registers.stack_pointer(), post_and_wake, {})) {
      injector.call(post, {});
    }
    next_post = Clock::now() + kRepostInterval;
  }
}

void let_script_run(Target& target, Monitor& monitor) {
  if (!target.let_run(kLookInterval, monitor)) {
    throw Error(target.name() + " stopped in the debugger before it had finished.",
                "Disable the breakpoints and try again, or take a dump without --in-place.");
  }
}

}  // namespace biopsy::ruby
