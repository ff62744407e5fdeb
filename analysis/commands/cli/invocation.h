#pragma once

#include <algorithm>
#include <memory>

#include "base/monitor.h"
#include "base/io/output_file.h"
#include "commands/cli/arguments.h"
#include "commands/cli/console.h"
#include "commands/cli/front_end.h"
#include "commands/cli/session.h"

namespace biopsy {

// As --max-pause and --skip-check have them.
Safeguards safeguards_of(const Arguments& arguments);

// Everything that one run of one command works with.
class Invocation {
 public:
  Invocation(const Arguments& arguments, Session& session, FrontEnd& front_end, Console& console)
      : arguments_(arguments), session_(session), front_end_(front_end), console_(console) {}

  const Arguments& arguments() const { return arguments_; }
  Monitor& monitor() const { return console_; }
  FrontEnd& front_end() const { return front_end_; }
  Session& session() const { return session_; }
  Workspace& workspace() const { return session_.workspace(); }

  // A line on standard error that is not a warning. Obeys --quiet.
  void tell(std::string_view message) const { console_.tell(message); }

  // For a pause that the command's report does not know of; it becomes the key "pause_ms".
  void add_pause(Duration pause) { pause_ = pause_.value_or(Duration()) + pause; }
  std::optional<Duration> pause() const { return pause_; }

  // The same for one that the command tells the user of itself.
  void add_told_pause(Duration pause) {
    add_pause(pause);
    told_pause_ += pause;
  }
  void tell_of_pauses() const;

  // The process or core named by --pid or --core, the program after "--", or else the debugger's.
  std::unique_ptr<Target> open_target() const;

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
