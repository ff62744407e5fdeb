#pragma once

#include <string>
#include <vector>

#include "ruby/live/interpreter.h"
#include "target/injected_pages.h"

namespace biopsy::ruby {

// Does work in the target itself, on a new Ruby thread that a postponed job starts. No Ruby code
// runs on the program's own threads, where it could swallow an exception meant for them.
class ScriptThread {
 public:
  using Step = Injector::Routine::Step;
  static constexpr Duration kLookInterval = std::chrono::milliseconds(20);

  ScriptThread(Target& target, const Interpreter& ruby, InjectedPages& pages, Monitor& monitor);

  // The work is done in order, until something raises. A script gives an Integer that is not
  // negative, which is stored at the address returned.
  Address add_script(const std::string& source);
  void add_step(Step step) { work_.steps.push_back(std::move(step)); }

  // Done last, whatever happened.
  void add_clean_up(Step step) { clean_up_.push_back(std::move(step)); }

  void start();

  // Lets the target run until a script has given its result.
  uint64_t await(Address result);

 private:
  Address find_signal_handler();
  void post_until_started(Address post_job, Address started);
  void let_run();

  Target& target_;
  const Interpreter& ruby_;
  InjectedPages& pages_;
  Monitor& monitor_;
  Address binding_;
  Address eval_;
  Address exception_name_;  // set at the very end, whether or not there was one
  Injector::Routine work_;
  std::vector<Step> clean_up_;
};

}  // namespace biopsy::ruby
