#include <algorithm>
#include <map>
#include <tuple>

#include "profile/formats/foreign/foreign_readers.h"
#include "profile/formats/foreign/marshal_input.h"
#include "profile/formats/listed_graph.h"

// The file is one dictionary. A key is (file, line, name), and its value is (calls that were not
// recursive, all calls, own seconds, total seconds, callers). The callers have such keys too.
namespace biopsy {
namespace {

using Value = ValueTree::Value;
using FunctionKey = std::tuple<std::string_view, int64_t, std::string_view>;

void expect_items(Value tuple, size_t count, std::string_view what) {
  if (tuple.list_size(what) != count) tuple.refuse(what, "has the wrong number of items");
}

FunctionKey key_of(Value key) {
  expect_items(key, 3, "the function");
  return {key.item(0).text("the file name"), key.item(1).integer("the line"),
          key.item(2).text("the function's name")};
}

Frame frame_of(const FunctionKey& key) {
  const auto& [file, line, name] = key;
  // cProfile's file for a built-in function is "~", and profile's is empty.
  if (file != "~" && !file.empty()) {
    return frame_from_file(name, file, static_cast<uint64_t>(std::max<int64_t>(line, 0)));
  }
  const bool collects = name == "<built-in method gc.collect>" || name == "<gc.collect>";
  return collects ? kCollectorFrame : frame_from_file(name, "");
}

// A profiler that subtracts its own cost can end up below zero.
double nanoseconds_of(Value seconds) {
  const double nanoseconds = std::max(0.0, seconds.number("the time") * 1e9);
  if (!is_amount(nanoseconds)) seconds.refuse("the time", "is too large");
  return nanoseconds;
}

CallGraph::Function function_of(const FunctionKey& key, Value figures) {
  expect_items(figures, 5, "the function's entry");
  return {frame_of(key), nanoseconds_of(figures.item(2)), nanoseconds_of(figures.item(3)),
          figures.item(1).count("the number of calls")};
}

// cProfile gives (all calls, those not recursive, own seconds, total seconds). profile gives only
// the calls, so the callee's time is shared out by those.
void measure(CallGraph::Call& call, Value figures, const CallGraph::Function& callee) {
  if (figures.is(ValueTree::Kind::kInteger)) {
    call.calls = figures.count("the number of calls");
    call.total = callee.total * *call.calls / std::max({1.0, *call.calls, *callee.calls});
    return;
  }
  expect_items(figures, 4, "the caller's entry");
  call.calls = figures.item(0).count("the number of calls");
  call.total = nanoseconds_of(figures.item(3));
}

}  // namespace

bool is_cprofile(std::string_view bytes) {
  // A dictionary whose first key is a tuple of three; the top bit only marks a shared value.
  if (bytes.size() < 2 || (bytes[0] & 0x7f) != '{') return false;
  const int key = bytes[1] & 0x7f;
  return bytes.size() == 2 ? key == '0' : (key == '(' || key == ')') && bytes[2] == 3;
}

Recording read_cprofile(std::string_view bytes, Monitor& monitor) {
  ValueTree tree(bytes.size());
  const Value entries = tree[read_python_marshal(bytes, tree, monitor)];
  const size_t count = entries.map_size("the profile");

  ListedGraph graph;
  std::map<FunctionKey, uint32_t> indexes;
  for (uint32_t index = 0; index < count; ++index) {
    const FunctionKey key = key_of(entries.key(index));
    if (!indexes.emplace(key, index).second) {
      entries.key(index).refuse("the function", "is listed twice");
    }
    graph.add_function(function_of(key, entries.value(index)));
  }
  for (uint32_t callee = 0; callee < count; ++callee) {
    monitor.check();
    const Value callers = entries.value(callee).item(4);
    for (size_t index = 0; index < callers.map_size("the list of callers"); ++index) {
      // One that was running when the profiler started may have no entry.
      const auto caller = indexes.find(key_of(callers.key(index)));
      if (caller == indexes.end()) continue;
      CallGraph::Call call{caller->second, callee};
      measure(call, callers.value(index), graph.function(callee));
      graph.add_call(call);
    }
  }
  Recording recording = std::move(graph).finish(kTime);
  recording.method = Recording::Method::kExact;
  return recording;
}

}  // namespace biopsy
