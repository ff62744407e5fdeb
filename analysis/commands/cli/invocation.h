#pragma once

#include <algorithm>
#include <memory>

#include "base/io/output_file.h"
#include "base/monitor.h"
#include "commands/cli/arguments.h"
#include "commands/cli/console.h"
#include "commands/cli/front_end.h"
#include "commands/cli/session.h"
#include "workflows/context.h"

namespace biopsy {

// As --max-pause and --skip-check have them.
Safeguards safeguards_of(const Arguments& arguments);

// Everything that one run of one command works with.
class Invocation : public WorkflowContext {
 public:
  Invocation(const Arguments& arguments, Session& session, FrontEnd& front_end, Console& console)
      : arguments_(arguments), session_(session), front_end_(front_end), console_(console) {}

  const Arguments& arguments() const { return arguments_; }
  Monitor& monitor() const override { return console_; }
  const Runtimes& runtimes() const override { return session_.runtimes(); }
  FrontEnd& front_end() const { return front_end_; }
  Session& session() const { return session_; }
  Workspace& workspace() const { return session_.workspace(); }

  void tell(std::string_view message) const override { console_.tell(message); }
  void announce_recording(const Target& target, std::optional<Duration> duration) const override;

  void add_pause(Duration pause) override { pause_ = pause_.value_or(Duration()) + pause; }
  std::optional<Duration> pause() const { return pause_; }

  // For a pause that the command tells the user of itself.
  void add_told_pause(Duration pause) {
    add_pause(pause);
    told_pause_ += pause;
  }
  void tell_of_pauses() const;

  std::unique_ptr<Target> open_target() const override;
  std::unique_ptr<Target> open_process(int pid) const override {
    return front_end_.open_process(pid);
  }

  // Whether the report will be asked for this format, for one that takes work beforehand.
  bool writes(Format format) const { return std::ranges::count(formats_, format) > 0; }
  void set_formats(std::vector<Format> formats) { formats_ = std::move(formats); }

  // Obeys --force.
  std::unique_ptr<OutputFile> create_file(const std::string& path) const;

 private:
  const Arguments& arguments_;
  Session& session_;
  FrontEnd& front_end_;
  Console& console_;
  std::optional<Duration> pause_;
  Duration told_pause_{};
  std::vector<Format> formats_;
};

}  // namespace biopsy
