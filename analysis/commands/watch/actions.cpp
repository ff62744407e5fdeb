#include "commands/watch/actions.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "base/budget/budget.h"
#include "base/moment.h"
#include "base/numbers.h"
#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "report/watch/readings.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFilePrefix = "biopsy-";

struct Recipe {
  std::string_view name;
  std::string_view line;  // the file comes next
  std::string_view ending;
  bool needs_copy = false;

  // It alone holds strings, and its printout is only about the file.
  bool is_dump() const { return name == "dump"; }
};

constexpr Recipe kRecipes[] = {
    {"dump", "heap dump", "heap.json.zst", true},
    {"leaks", "heap leaks -d 2s --snapshots 3 -o", "leaks.json", true},
    {"report", "report -o", "report.html", true},
    {"profile", "profile -d 10s -o", "profile.pb.gz"},
    {"requests", "requests -o", "requests.json"},
    {"fibers", "fibers --no-copy -o", "fibers.json"},
    {"malloc", "heap malloc --no-copy -o", "malloc.json"},
};

constexpr std::string_view kTrendEnding = "trend.jsonl";
constexpr std::string_view kEvidence = "evidence";  // the trend, and the two lists below
constexpr std::string_view kWithoutCopy[] = {"fibers", "requests", "malloc"};
constexpr std::string_view kWithCopy[] = {"dump", "leaks"};

const Recipe& recipe_for(std::string_view name) {
  std::string names;
  for (const Recipe& recipe : kRecipes) {
    if (recipe.name == name) return recipe;
    names += fmt::format("{}, ", recipe.name);
  }
  throw UsageError(fmt::format("watch: --then takes {}or {}, not \"{}\".", names, kEvidence, name));
}

// The user's front end, but an action's printout stays out of the readings, and its failure and
// Ctrl-C are kept for us.
class Backstage : public FrontEnd {
 public:
  Backstage(FrontEnd& real, const std::function<void()>& meanwhile)
      : real_(real), meanwhile_(meanwhile) {}

  void print(Stream stream, std::string_view text) override {
    if (stream == Stream::kResult) printout += text;
    if (stream == Stream::kMessage) failure += text;
    if (stream == Stream::kProgress) real_.print(stream, text);
  }
  bool interrupted() override {
    meanwhile_();
    const bool is_now = real_.interrupted();
    was_interrupted = was_interrupted || is_now;
    return is_now;
  }

  bool is_terminal(Stream stream) const override { return real_.is_terminal(stream); }
  std::unique_ptr<Target> process_at_hand() override { return real_.process_at_hand(); }
  std::unique_ptr<Target> open_process(int pid) override { return real_.open_process(pid); }
  std::unique_ptr<Target> open_core(const CoreFiles& files, Monitor& monitor) override {
    return real_.open_core(files, monitor);
  }
  std::vector<Finding> examine_host() const override { return real_.examine_host(); }
  bool is_debugger() const override { return real_.is_debugger(); }
  std::optional<ProcessStop> process_stop() override { return real_.process_stop(); }

  std::string printout;
  std::string failure;
  bool was_interrupted = false;

 private:
  FrontEnd& real_;
  const std::function<void()>& meanwhile_;
};

std::string on_one_line(std::string_view text) {
  constexpr std::string_view kSignature = "biopsy: ";
  if (text.starts_with(kSignature)) text.remove_prefix(kSignature.size());
  std::string line(trim(text));
  std::ranges::replace(line, '\n', ' ');
  return line;
}

// Advice on the options of the heap commands is of no use to someone who ran `watch`.
std::string reason_in(std::string_view failure) {
  std::string line = on_one_line(failure);
  for (const std::string_view advice : {"--in-place", "`heap dump"}) {
    const size_t at = line.find(advice);
    if (at != std::string::npos) line.resize(std::min(line.rfind(". ", at), line.size() - 1) + 1);
  }
  return line;
}

}  // namespace

Actions::Actions(const Invocation& invocation, std::vector<std::string> names, fs::path folder,
                 uint64_t most_bytes, bool writes, std::function<std::string()> trend)
    : invocation_(invocation),
      names_(std::move(names)),
      folder_(std::move(folder)),
      most_bytes_(most_bytes),
      trend_(std::move(trend)) {
  for (const std::string& name : names_) {
    if (name != kEvidence) recipe_for(name);
  }
  if (!writes) return;
  std::error_code error;
  folder_ = fs::absolute(folder_, error).lexically_normal();
  if (!error) fs::create_directories(folder_, error);
  if (error || access(folder_.c_str(), R_OK | W_OK | X_OK) != 0) {
    throw Error(fmt::format("cannot write into {}: {}.", folder_.string(),
                            describe_errno(error ? error.value() : errno)),
                "Name another folder with --dir.");
  }
}

bool Actions::need_copy() const {
  return std::ranges::any_of(names_, [](const std::string& name) {
    return name == kEvidence || recipe_for(name).needs_copy;
  });
}

std::vector<std::string> Actions::run_on(int pid, const std::function<void()>& meanwhile) {
  std::vector<std::string> files;
  std::set<std::string_view> tried;
  const auto run = [&](std::string_view name, bool redacts) {
    if (was_interrupted_ || !tried.insert(name).second) return true;
    auto file = name == kTrendEnding ? save_trend(pid) : run_one(name, pid, redacts, meanwhile);
    Budget::current().give_back();
    if (file) files.push_back(*file);
    return file.has_value();
  };
  const auto save_what_fits = [&] {
    run(kTrendEnding, false);
    for (const std::string_view name : kWithoutCopy) run(name, false);
  };
  const bool redacts = invocation_.arguments().has(options::kRedact);
  for (const std::string& name : names_) {
    if (name == kEvidence) {
      save_what_fits();
      // Nobody has asked for the program's strings, unless `dump` is named too.
      const bool hides = redacts || std::ranges::count(names_, "dump") == 0;
      for (const std::string_view each : kWithCopy) run(each, hides);
    } else if (!run(name, redacts) && recipe_for(name).needs_copy && !is_out_of_room_) {
      save_what_fits();
    }
  }
  return files;
}

std::string Actions::no_room() const {
  return fmt::format(
      "biopsy's files in {} would take more than {}. Move some, or raise --max-disk.",
      folder_.string(), format_bytes(most_bytes_));
}

std::optional<std::string> Actions::save_trend(int pid) const try {
  const std::string lines = trend_();
  if (bytes_used() + lines.size() > most_bytes_) throw Error(no_room());
  OutputFile file(fresh_path(pid, kTrendEnding), OutputFile::IfExists::kRefuse);
  file.write(lines);
  file.commit();
  return file.path();
} catch (const Error& error) {
  invocation_.monitor().warn(fmt::format("no trend of process {}: {}", pid, error.what()));
  return std::nullopt;
}

std::optional<std::string> Actions::run_one(std::string_view name, int pid, bool redacts,
                                            const std::function<void()>& meanwhile) {
  const auto give_up = [&](const std::string& reason) {
    invocation_.monitor().warn(fmt::format("no {} of process {}: {}", name, pid, reason));
    return std::nullopt;
  };
  is_out_of_room_ = bytes_used() >= most_bytes_;
  if (is_out_of_room_) return give_up(no_room());

  const Recipe& recipe = recipe_for(name);
  const std::string path = fresh_path(pid, recipe.ending);
  std::vector<std::string> words = split_words(recipe.line);
  words.insert(words.end(), {path, "-p", std::to_string(pid)});
  const Arguments& arguments = invocation_.arguments();
  if (arguments.has(options::kQuiet)) words.emplace_back("--quiet");
  if (recipe.is_dump() && redacts) words.emplace_back("--redact");
  for (const Option& option : {options::kMaxPause, options::kSkipCheck, options::kUnstripped}) {
    for (const std::string& value : arguments.all(option)) {
      words.insert(words.end(), {fmt::format("--{}", option.name), value});
    }
  }

  Backstage backstage(invocation_.front_end(), meanwhile);
  const ExitCode code = invocation_.session().run(backstage, words);
  was_interrupted_ = backstage.was_interrupted;
  if (code != ExitCode::kDone) return give_up(reason_in(backstage.failure));
  is_out_of_room_ = bytes_used() > most_bytes_;
  if (is_out_of_room_) {
    unlink(path.c_str());
    return give_up("it was removed again, as " + no_room());
  }
  if (recipe.is_dump()) invocation_.tell(on_one_line(backstage.printout));
  return path;
}

std::string Actions::fresh_path(int pid, std::string_view ending) const {
  const std::string moment = format_local_time(std::chrono::system_clock::now(), "%Y%m%d-%H%M%S");
  for (int number = 1;; ++number) {
    const fs::path path =
        folder_ / fmt::format("{}{}-{}{}-{}", kFilePrefix, moment, pid,
                              number > 1 ? fmt::format(".{}", number) : "", ending);
    if (access(path.c_str(), F_OK) != 0) return path.string();
  }
}

// Those of earlier runs count too, so that a watch which is restarted keeps to the cap.
uint64_t Actions::bytes_used() const {
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator at(folder_, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename().string();
    const auto wrote_it = [&](const Recipe& recipe) { return name.ends_with(recipe.ending); };
    const bool is_ours = name.ends_with(kTrendEnding) || std::ranges::any_of(kRecipes, wrote_it);
    if (!name.starts_with(kFilePrefix) || !is_ours) continue;
    std::error_code is_gone;
    const uint64_t size = at->file_size(is_gone);
    if (!is_gone) bytes += size;
  }
  return bytes;
}

}  // namespace biopsy
