#include "ruby/live/script_thread.h"

#include <fmt/core.h>

#include <csignal>

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;
using Routine = Injector::Routine;

constexpr Duration kRepostInterval = 200ms;
constexpr Duration kLongestWaitToStart = 10s;

}  // namespace

ScriptThread::ScriptThread(Target& target, const Interpreter& ruby, InjectedPages& pages,
                           Monitor& monitor)
    : target_(target),
      ruby_(ruby),
      pages_(pages),
      monitor_(monitor),
      binding_(pages.reserve()),
      eval_(pages.reserve()),
      exception_name_(pages.reserve()) {
  const Address intern = ruby.require("rb_intern");
  add_step({intern, {pages.add_text("eval")}, eval_});
  add_step({intern, {pages.add_text("TOPLEVEL_BINDING")}, binding_});
  add_step({ruby.require("rb_const_get"),
            {Operand::word_at(ruby.require("rb_cObject")), Operand::word_at(binding_)},
            binding_});
}

Address ScriptThread::add_script_at(Operand source) {
  const Address string = pages_.reserve();
  const Address result = pages_.reserve();
  add_step({ruby_.require("rb_str_new_cstr"), {source}, string});
  add_step({ruby_.require("rb_funcall"),
            {Operand::word_at(binding_), Operand::word_at(eval_), 1, Operand::word_at(string)},
            result});
  return result;
}

ScriptJob ScriptThread::prepare() {
  const Address signal_handler = find_signal_handler();
  const Address error = pages_.reserve();
  Routine body{{{ruby_.require("rb_protect"), {pages_.add(work_), 0, 0}}}};
  body.steps.insert(body.steps.end(), clean_up_.begin(), clean_up_.end());
  body.steps.push_back({ruby_.require("rb_errinfo"), {}, error});
  body.steps.push_back(
      {ruby_.require("rb_obj_classname"), {Operand::word_at(error)}, exception_name_});
  body.steps.push_back({ruby_.require("rb_thread_current")});  // any object will do as its value

  const Address started = pages_.reserve();
  const Address job =
      pages_.add(Routine{{{ruby_.require("rb_thread_create"), {pages_.add(body), 0}}}, started});
  // Ruby's own signal handler is the one way to rouse a sleeping main thread without ending its
  // sleep. Nothing can be trapped for SIGKILL, so nothing else comes of it.
  const Address post_job = pages_.add(Routine{{
      {ruby_.require("rb_postponed_job_register_one"), {0, job, 0}},
      {signal_handler, {SIGKILL}},
  }});
  pages_.write();
  return {post_job, started, exception_name_};
}

// It is not exported, but Ruby installs it for all of these.
Address ScriptThread::find_signal_handler() {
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

// Ruby 2.7 gives a job to the thread that last had the GVL, which may be asleep. Once roused, the
// main thread is that thread, so posting again works.
void ScriptJob::post_until_started(Target& target, Injector& injector, Monitor& monitor) const {
  const auto deadline = Clock::now() + kLongestWaitToStart;
  for (auto next_post = Clock::now(); target.read<uint64_t>(started) == 0;
       let_script_run(target, monitor)) {
    if (Clock::now() > deadline) {
      throw Error(fmt::format("{} reached no safe point in {}: it is suspended, or a thread keeps "
                              "the GVL in native code.",
                              target.name(), format_duration(kLongestWaitToStart)),
                  "Try again when it runs Ruby code.");
    }
    if (Clock::now() < next_post) continue;
    injector.call(post, {});
    next_post = Clock::now() + kRepostInterval;
  }
}

void let_script_run(Target& target, Monitor& monitor) {
  if (!target.let_run(ScriptThread::kLookInterval, monitor)) {
    throw Error(target.name() + " stopped in the debugger before it had finished.",
                "Disable the breakpoints and try again, or take a dump without --in-place.");
  }
}

uint64_t ScriptThread::await(Address result) {
  for (;; let_script_run(target_, monitor_)) {
    const auto exception_name = target_.read<Address>(exception_name_);
    if (const auto integer = target_.read<uint64_t>(result)) return integer >> 1;
    if (exception_name) {
      throw Error(fmt::format("our code raised {} in {}, which carries on.",
                              target_.read_c_string(exception_name, 256), target_.name()));
    }
  }
}

}  // namespace biopsy::ruby
