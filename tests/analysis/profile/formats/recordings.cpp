#include "recordings.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "profile/formats/read_profile.h"
#include "report/profile/profile_exports.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

const Frame kMain{.function = "<main>", .file = "/app/main.rb", .line = 9};
const Frame kCreate{.function = "Orders#create", .file = "/app/my orders.rb", .line = 4};
const Frame kRender{.function = "View.render", .file = "/gems/view-1.0/lib/view.rb", .line = 20};
const Frame kSort{.function = "Array#sort"};

StackId stack(Profile& profile, std::initializer_list<Frame> outermost_first) {
  StackId id = kEmptyStack;
  for (const Frame& frame : outermost_first) id = profile.extend(id, profile.intern(frame));
  return id;
}

}  // namespace

const std::string kShopFigures =
    "(garbage collection)  10 10\n"
    "<main> /app/main.rb 0 100\n"
    "Array#sort  25 25\n"
    "Orders#create /app/my orders.rb 45 80\n"
    "View.render /gems/view-1.0/lib/view.rb 20 35\n";

Recording shop() {
  Recording recording{.source = "process 42", .mode = "wall", .period = Duration(10'000'000)};
  Profile& profile = recording.profile;
  profile.duration = std::chrono::seconds(1);
  const OwnerId web = profile.intern_owner({"42", "web", "request"});
  const OwnerId jobs = profile.intern_owner({"42", "jobs", ""});
  profile.add_owned(web, stack(profile, {kMain, kCreate}), 30);
  profile.add_owned(jobs, stack(profile, {kMain, kCreate}), 10);
  profile.add_owned(web, stack(profile, {kMain, kCreate, kSort}), 25);
  profile.add_owned(web, stack(profile, {kMain, kCreate, kRender, kCollectorFrame}), 10);
  profile.add_owned(web, stack(profile, {kMain, kCreate, kRender, kCreate}), 5);
  profile.add_owned(jobs, stack(profile, {kMain, kRender}), 20);
  return recording;
}

Recording exact_shop() {
  Recording recording{.profile = Profile({kTime, {kCallsMeasure, "count"}}),
                      .method = Recording::Method::kExact,
                      .mode = "wall"};
  Profile& profile = recording.profile;
  profile.add(stack(profile, {kCreate}), std::array{1000.0, 2.0});
  profile.add(stack(profile, {kCreate, kSort}), std::array{7000.0, 12.0});
  return recording;
}

std::string written(const Recording& recording, Format format) {
  StringSink out;
  write_profile(recording, format, out);
  return out.text();
}

Recording parsed(const std::string& bytes) {
  Monitor monitor;
  // Only a file is decompressed. The mutation tests read too many for each to be one.
  if (!bytes.starts_with("\x1f\x8b")) return parse_profile(bytes, "the file", monitor);
  const Scratch scratch;
  return read_profile(scratch.write("file", bytes), monitor);
}

std::string refusal(const std::string& bytes) {
  try {
    parsed(bytes);
    return "it was read";
  } catch (const Error& error) {
    return error.what() + (" " + error.next_step());
  }
}

std::string figures(const Recording& recording) {
  std::set<std::string> lines;
  for (const auto& [frame, self, total, calls] : call_graph_of(recording).functions) {
    lines.insert(fmt::format("{} {} {} {}{}\n", frame.function, frame.file, rounded(self),
                             rounded(total), calls ? fmt::format(" {}", rounded(*calls)) : ""));
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

CallGraph::Function function_in(const CallGraph& graph, const std::string& name) {
  for (const CallGraph::Function& function : graph.functions) {
    if (function.frame.function == name) return function;
  }
  throw std::runtime_error("no function " + name);
}

CallGraph::Function function_named(const Recording& recording, const std::string& name) {
  return function_in(call_graph_of(recording), name);
}

std::string fixture(Format format) {
  return source_path(
      fmt::format("tests/analysis/profile/formats/fixtures/shop-1.{}", name_of(format)));
}

}  // namespace biopsy::test
