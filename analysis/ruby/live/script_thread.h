#pragma once

#include <string>
#include <vector>

#include "ruby/live/interpreter.h"
#include "target/injected_pages.h"

namespace biopsy::ruby {

// Code in a target that starts a ScriptThread. It can be posted again once both words are zeroed.
struct ScriptJob {
  Address post;
  Address started;
  Address exception_name;  // set at the very end; "NilClass" if there was none

  void post_until_started(Target& target, Injector& injector, Monitor& monitor) const;
};

// Lets the target run for one look at a script's progress.
void let_script_run(Target& target, Monitor& monitor);

// Does work in the target itself, on a new Ruby thread that a postponed job starts. No Ruby code
// runs on the program's own threads, where it could swallow an exception meant for them.
class ScriptThread {
 public:
  using Step = Injector::Routine::Step;
  static constexpr Duration kLookInterval = std::chrono::milliseconds(20);

  ScriptThread(Target& target, const Interpreter& ruby, InjectedPages& pages, Monitor& monitor);

  // The work is done in order, until something raises. A script gives an Integer that is not
  // negative, which is stored at the address returned.
  Address add_script(const std::string& source) { return add_script_at(pages_.add_text(source)); }
  Address add_script_at(Operand source);
  void add_step(Step step) { work_.steps.push_back(std::move(step)); }

  // Done last, whatever happened.
  void add_clean_up(Step step) { clean_up_.push_back(std::move(step)); }

  // Writes the code, and starts nothing.
  ScriptJob prepare();
  void start() { prepare().post_until_started(target_, pages_.injector(), monitor_); }

  // Lets the target run until a script has given its result.
  uint64_t await(Address result);

 private:
  Address find_signal_handler();

  Target& target_;
  const Interpreter& ruby_;
  InjectedPages& pages_;
  Monitor& monitor_;
  Address binding_;
  Address eval_;
  Address exception_name_;
  Injector::Routine work_;
  std::vector<Step> clean_up_;
};

}  // namespace biopsy::ruby
