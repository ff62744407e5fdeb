#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ruby/injection/script_job.h"

namespace biopsy::ruby {

// Ruby code that is put into a target once and then called any number of times, by this run of
// biopsy or a later one, in that process or one that it forks. Calls take no more of its memory.
class ResidentScript {
 public:
  // Machine code that goes with a script. `add` is called once, to add it and the steps that follow
  // each evaluation, whose value is at `result`. It gives the address of its data.
  struct Native {
    size_t code_bytes = 0;
    std::function<Address(InjectedPages&, JobBuilder&, Address result)> add;
  };

  struct Definition {
    std::string_view name;  // with a version, to be raised whenever anything below changes
    std::string_view
        source;  // gives an Integer; may be evaluated twice, if we are killed, or be empty
    // Global variables whose Integers can be read from outside, without running anything.
    std::vector<std::string> variables;
    Native native;
    bool needs_objspace = false;  // raises LoadError where that is missing
  };

  class Raised : public Error {
   public:
    Raised(const Target& target, std::string exception);
    const std::string& exception() const { return exception_; }

   private:
    std::string exception_;
  };

  // By reads alone.
  static std::optional<ResidentScript> find(Target& target, const Definition& definition);

  static ResidentScript find_or_install(Target& target, const Interpreter& ruby,
                                        const Definition& definition, Injector& injector);

  // 0 until the script has set it.
  uint64_t variable(size_t index) const;

  Address address_of_variable(size_t index) const {
    return directory_.variables + index * sizeof(uint64_t);
  }

  Address native_data() const { return directory_.native_data; }

  // Evaluates one line as a job. It gives an Integer that is not negative. With `meanwhile`, which
  // is called at each look, it may take any time. Ctrl-C withdraws a job that has not begun. One
  // that has is seen to its end, and the monitor cancels later, unless there is a `meanwhile`.
  uint64_t call(const std::string& line, Injector& injector, Monitor& monitor,
                const std::function<void()>& meanwhile = {});

  // For how long these calls have held a thread of the target.
  Duration time_taken() const { return time_taken_; }

 private:
  // The start of the data page.
  struct Directory {
    ScriptJob job;
    Address source;
    Address variables;
    Address line;
    Address result;
    Address to_evaluate;  // `source` or `line`
    uint64_t is_loaded = 0;
    Address native_data;
  };

  ResidentScript(Target& target, Address data, const Directory& directory)
      : target_(&target), data_(data), directory_(directory) {}

  static ResidentScript install(Target& target, const Interpreter& ruby,
                                const Definition& definition, Injector& injector);
  void finish_abandoned_call(Injector& injector, Monitor& monitor);
  uint64_t evaluate(Address text, Injector& injector, Monitor& monitor,
                    const std::function<void()>& meanwhile);
  void run_job(Injector& injector, Monitor& monitor, const std::function<void()>& meanwhile);
  void await_outcome(Monitor& monitor, const std::function<void()>& meanwhile);
  bool withdraw(Injector& injector);
  JobState job_state() const { return target_->read<JobState>(directory_.job.state); }

  Target* target_;
  Address data_;
  Directory directory_;
  Duration time_taken_{};
};

}  // namespace biopsy::ruby
