#pragma once

#include <string>
#include <vector>

#include "ruby/injection/job_state.h"
#include "ruby/vm/interpreter.h"
#include "target/injected_pages.h"

// Work in the target itself, as a postponed job. It takes no thread of its own, whose stack and
// malloc arena would stay, and which a limit on tasks may forbid.
namespace biopsy::ruby {

// It runs at any address, and starts with `void (JobState*)`. Throws where there is none.
std::string_view job_code();

// Where a job lies in a target.
struct ScriptJob {
  Address state;  // a JobState
  Address post;
  Address post_and_wake;
  Address in_ruby;  // any place in the interpreter's code

  void post_until_started(Target& target, Injector& injector, Monitor& monitor) const;
};

// Lets the target run for one look at a job's progress.
void let_script_run(Target& target, Monitor& monitor);

class JobBuilder {
 public:
  using Step = Injector::Routine::Step;

  JobBuilder(Target& target, const Interpreter& ruby, InjectedPages& pages);

  // Has the job start by loading objspace.so, or raising LoadError.
  void require_objspace();

  // The work is done in order, until something raises. A script's value is stored at the address
  // returned. It sees the program's top-level variables, and can lock no Mutex.
  Address add_script(Operand source);
  void add_step(Step step) { work_.steps.push_back(std::move(step)); }

  // Done last, whatever happened.
  void add_clean_up(Step step) { clean_up_.steps.push_back(std::move(step)); }

  // Writes the code, and starts nothing.
  ScriptJob finish();

 private:
  Address find_signal_handler();

  Target& target_;
  const Interpreter& ruby_;
  InjectedPages& pages_;
  Address binding_;
  Address eval_;
  Address find_objspace_;
  Injector::Routine work_;
  Injector::Routine clean_up_;
};

}  // namespace biopsy::ruby
