#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/heap/inspect_report.h"
#include "runtime/abilities.h"
#include "runtime/heap_reader.h"

namespace biopsy {
namespace {

constexpr uint64_t kDeepest = 64;
constexpr uint64_t kMostFields = 100'000;

constexpr Option kDepth{"depth", Option::Kind::kNumber, "N", "how deep to print (4)"};
constexpr Option kCount =
    options::reworded(options::kCount, "items of each collection (100), or bytes of a string");
constexpr Option kNewest{"newest", Option::Kind::kFlag, "", "list a collection's last items"};

InspectOptions options_of(const Arguments& arguments) {
  InspectOptions options{.from_end = arguments.has(kNewest),
                         .symbols_file = arguments.text(options::kUnstripped).value_or("")};
  options.depth = arguments.number(kDepth).value_or(options.depth);
  options.most_fields = arguments.number(kCount).value_or(options.most_fields);
  if (arguments.has(kCount)) options.string_bytes = options.most_fields;
  if (options.depth > kDeepest || options.most_fields > kMostFields) {
    throw UsageError(fmt::format("heap inspect: --depth takes at most {}, and --count {}.",
                                 kDeepest, kMostFields));
  }
  return options;
}

NodeId find_in_dump(const LoadedHeap& loaded, const std::string& what) {
  const std::vector<RootSet>& roots = loaded.heap->graph().root_sets();
  const auto root = std::ranges::find(roots, what, &RootSet::name);
  if (root != roots.end() && root->objects.size() == 1) return root->objects[0];
  const std::optional<Address> address = parse_address(what);
  const NodeId node = address ? loaded.heap->find(*address) : kNoNode;
  if (node != kNoNode) return node;
  throw Error(fmt::format("{} has no object {}.", loaded.name, what),
              "Take an address from `heap find` on it. Ruby's names need the process or a core.");
}

// A dump has strings and references, but no numbers and no keys.
InspectedValue inspect_in_dump(const LoadedHeap& loaded, const std::string& what,
                               const InspectOptions& options) {
  const HeapGraph& graph = loaded.heap->graph();
  const NodeId node = find_in_dump(loaded, what);
  const auto describe = [&](NodeId each) {
    const std::string label = graph.label(each, kWholeStrings);
    if (graph.kind(each) == ObjectKind::kString && !label.empty()) return label;
    return fmt::format("#<{}{}{}>", graph.type_name(each), label.empty() ? "" : " ", label);
  };
  const std::span<const NodeId> references = graph.references(node);
  InspectedValue found{
      .address = graph.address(node),
      .type = graph.type_name(node),
      .value = describe(node),
      .field_count = references.size(),
      .notes = {"A dump has only strings and references. A process or a core has the rest."}};
  const size_t shown = std::min<size_t>(references.size(), options.most_fields);
  for (size_t index = options.from_end ? references.size() - shown : 0; found.fields.size() < shown;
       ++index) {
    found.fields.push_back({graph.edge_name(graph.edge_note(node, index)),
                            describe(references[index]), graph.address(references[index])});
  }
  return found;
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const InspectOptions options = options_of(arguments);
  const std::string& what = arguments.operands().back();
  const std::optional<std::string> source = source_operand(invocation, 1);
  const bool names_target = arguments.has(options::kPid) || arguments.has(options::kCore);
  if (source || arguments.has(options::kLast) ||
      (invocation.workspace().explored() != nullptr && !names_target)) {
    const HeapColumns columns{.edge_notes = true, .text_bytes = kWholeStrings};
    return std::make_unique<InspectReport>(inspect_in_dump(
        load_source(invocation, source, columns, Strings::kSearchable), what, options));
  }
  const std::unique_ptr<Target> target = invocation.open_target();
  const auto& inspector = invocation.runtimes().detect(*target).require<ValueInspector>(*target);
  const auto read = [&] { return inspector.inspect(*target, what, options, invocation.monitor()); };
  InspectedValue found = read();
  if (!target->stands_still() && found != read()) {
    found.notes.emplace_back(
        "It changes while it is read, so its parts may be of different moments.");
  }
  return std::make_unique<InspectReport>(std::move(found));
}

}  // namespace

Command heap_inspect_command() {
  return {.name = "heap inspect",
          .operands = "[SOURCE] ADDRESS|NAME",
          .least_operands = 1,
          .most_operands = 2,
          .summary = "print one object, with its values",
          .details = R"(
Prints an object as its language would, and then its fields with their addresses.
It only reads, and pauses nothing. NAME is as `heap leaks` gives it, and may go
on with .@field, ::Constant or [key]. The output has the program's own data.

  biopsy heap inspect PriceList.@cache -p 4211 --newest -c 5
  biopsy heap inspect 0x7f3a10c8 --core core.4211)",
          .options = {options::kPid, options::kCore, options::kExecutable, options::kSysroot,
                      options::kLast, kDepth, kCount, kNewest, options::kUnstripped,
                      options::kSkipCheck},
          .instead_of_children = kFindInCluster,
          .run = run};
}

}  // namespace biopsy
