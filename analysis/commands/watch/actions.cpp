#include "commands/watch/actions.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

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
  bool is_dump = false;  // which alone holds strings, and whose printout is only about the file
};

constexpr Recipe kRecipes[] = {
    {"dump", "heap dump", "heap.json.zst", true},
    {"profile", "profile -d 10s -o", "profile.pb.gz"},
    {"report", "report -o", "report.html"},
    {"requests", "requests -o", "requests.json"},
};

const Recipe& recipe_for(std::string_view name) {
  for (const Recipe& recipe : kRecipes) {
    if (recipe.name == name) return recipe;
  }
  throw UsageError(
      fmt::format("watch: --then takes dump, profile, report or requests, not \"{}\".", name));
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

}  // namespace

Actions::Actions(const Invocation& invocation, std::vector<std::string> names, fs::path folder,
                 uint64_t most_bytes)
    : invocation_(invocation),
      names_(std::move(names)),
      folder_(std::move(folder)),
      most_bytes_(most_bytes) {
  for (const std::string& name : names_) recipe_for(name);
  if (names_.empty()) return;
  std::error_code error;
  folder_ = fs::absolute(folder_, error).lexically_normal();
  if (!error) fs::create_directories(folder_, error);
  if (error || access(folder_.c_str(), R_OK | W_OK | X_OK) != 0) {
    throw Error(fmt::format("cannot write into {}: {}.", folder_.string(),
                            describe_errno(error ? error.value() : errno)),
                "Name another folder with --dir.");
  }
}

std::vector<std::string> Actions::run_on(int pid, const std::function<void()>& meanwhile) {
  std::vector<std::string> files;
  for (const std::string& name : names_) {
    if (was_interrupted_) break;
    if (auto file = run_one(name, pid, meanwhile)) files.push_back(std::move(*file));
  }
  return files;
}

std::optional<std::string> Actions::run_one(const std::string& name, int pid,
                                            const std::function<void()>& meanwhile) {
  const auto give_up = [&](const std::string& reason) {
    invocation_.monitor().warn(fmt::format("no {} of process {}: {}", name, pid, reason));
    return std::nullopt;
  };
  const std::string no_room =
      fmt::format("biopsy's files in {} would take more than {}. Move some, or raise --max-disk.",
                  folder_.string(), format_bytes(most_bytes_));
  if (bytes_used() >= most_bytes_) return give_up(no_room);

  const Recipe& recipe = recipe_for(name);
  const std::string path = fresh_path(pid, recipe.ending);
  std::vector<std::string> words = split_words(recipe.line);
  words.insert(words.end(), {path, "-p", std::to_string(pid)});
  const Arguments& arguments = invocation_.arguments();
  if (arguments.has(options::kQuiet)) words.emplace_back("--quiet");
  if (recipe.is_dump && arguments.has(options::kRedact)) words.emplace_back("--redact");
  for (const Option& option : {options::kMaxPause, options::kSkipCheck, options::kUnstripped}) {
    for (const std::string& value : arguments.all(option)) {
      words.insert(words.end(), {fmt::format("--{}", option.name), value});
    }
  }

  Backstage backstage(invocation_.front_end(), meanwhile);
  const ExitCode code = invocation_.session().run(backstage, words);
  was_interrupted_ = backstage.was_interrupted;
  if (code != ExitCode::kDone) return give_up(on_one_line(backstage.failure));
  if (bytes_used() > most_bytes_) {
    unlink(path.c_str());
    return give_up("it was removed again, as " + no_room);
  }
  if (recipe.is_dump) invocation_.tell(on_one_line(backstage.printout));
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
    if (!name.starts_with(kFilePrefix) || std::ranges::none_of(kRecipes, wrote_it)) continue;
    std::error_code is_gone;
    const uint64_t size = at->file_size(is_gone);
    if (!is_gone) bytes += size;
  }
  return bytes;
}

}  // namespace biopsy
