#include "heap/dump_format/dump_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/io/byte_scan.h"
#include "base/io/input_stream.h"
#include "base/numbers.h"
#include "heap/graph/hash.h"
#include "heap/graph/vocabulary.h"

namespace biopsy::dump_format {
namespace {

constexpr int kRecentBits = 12;

// Ruby 2.7 makes up "#<Class:0x…>" for a class without a name; later releases write none.
bool is_real_name(std::string_view name) {
  return !name.empty() && !(name.starts_with("#<") && name.ends_with('>'));
}

// Ruby's own wrapped structs, whose size it reports in full.
bool is_sized_by_ruby(std::string_view type) {
  constexpr std::string_view kTypes[] = {"Proc",  "Method",  "UnboundMethod", "Binding",  "Time",
                                         "Mutex", "Monitor", "Enumerator",    "Encoding", "Random"};
  return type.starts_with("Thread::") || std::ranges::count(kTypes, type) > 0;
}

// Quicker than a call to memcmp, for words this short. Most tags take no loop.
bool same_word(std::string_view a, std::string_view b) {
  if (a.size() != b.size() || a.size() < 4 || a.size() > 8) return a == b;
  const size_t end = a.size() - 4;
  return same_bytes<4>(a.data(), b.data()) && same_bytes<4>(a.data() + end, b.data() + end);
}

// Keeps Ctrl-C and progress, for a file whose faults the user has already been told of.
class WithoutWarnings : public Monitor {
 public:
  explicit WithoutWarnings(Monitor& inner) : inner_(inner) {}
  void check() override { inner_.check(); }
  void progress(std::string_view activity, uint64_t done_bytes, uint64_t total_bytes) override {
    inner_.progress(activity, done_bytes, total_bytes);
  }

 private:
  Monitor& inner_;
};

}  // namespace

DumpReader::DumpReader(const std::string& name, const HeapColumns& columns, Monitor& monitor)
    : name_(name),
      monitor_(monitor),
      builder_(columns),
      class_edge_{.name = builder_.edge_name(kClassEdge)},
      recent_types_(size_t{1} << kRecentBits),
      recent_sites_(size_t{1} << kRecentBits) {}

RecordStream& DumpReader::stream() {
  if (stream_) return *stream_;
  return stream_.emplace(name_, builder_.columns(), monitor_,
                         [this](const RecordBatch& batch) { add(batch); });
}

HeapGraph DumpReader::finish_graph() {
  for (const auto& [key, type] : types_) {
    const auto name = class_names_.find(type.class_address);
    if (name != class_names_.end() && type.kind != ObjectKind::kInternal) {
      builder_.rename_type(type.id, name->second);
      if (type.tag == "DATA" && !is_sized_by_ruby(name->second)) builder_.mark_native(type.id);
    }
  }
  if (!own_) adjust_to_release();
  return std::move(builder_).finish(monitor_);
}

Heap DumpReader::finish(const HeapOrigin& origin) {
  return Heap(finish_graph(), 0, origin);
}

Heap DumpReader::finish() {
  const uint64_t skipped_lines = stream().finish();
  HeapGraph graph = finish_graph();
  if (!own_) warn_of_gaps(graph, skipped_lines);
  if (graph.roots_are_inferred()) {
    monitor_.warn(fmt::format(
        "{} has no roots, like a dump made with since:. Objects that nothing in it refers to stand "
        "in for them, so garbage counts as reachable.",
        name_));
  }
  if (graph.repeated_addresses() > 0) {
    monitor_.warn(
        fmt::format("{} has {} at the address of an earlier one, counted as unreachable. Is it two "
                    "dumps in one?",
                    name_, format_count(graph.repeated_addresses(), "object")));
  }
  HeapOrigin origin = own_ ? own_->finish(monitor_) : HeapOrigin();
  origin.process = process_;
  origin.taken_at_ms = taken_at_ms_;
  return Heap(std::move(graph), skipped_lines, origin);
}

// A dump does not say which Ruby wrote it. Ractors came after 2.7, and 3.4 dropped the roots
// "global_list" and "finalizers".
void DumpReader::adjust_to_release() {
  const auto has_class = [&](std::string_view name) {
    return std::ranges::any_of(class_names_, [&](const auto& each) { return each.second == name; });
  };
  if (!decimal_texts_.empty() && has_class("Thread") && !has_class("Ractor")) {
    for (const auto& [node, start, hash] : decimal_texts_) builder_.correct_text(node, start, hash);
  }
  if (!lists_finalizers_) builder_.guess_finalizers(std::move(hidden_lists_));
}

void DumpReader::warn_of_gaps(const HeapGraph& graph, uint64_t skipped_lines) const {
  // Ruby 2.7 leaves out a dozen objects that it makes while it dumps.
  constexpr uint64_t kMostDanglingByChance = 50;
  constexpr std::string_view kEffect = "so what only they hold counts as unreachable";
  if (skipped_lines > 0 || graph.roots_are_inferred()) return;  // each has a warning of its own
  if (lacks_end_) {
    monitor_.warn(
        fmt::format("{} is cut short: its last line is missing. Later objects may be too, {}.",
                    name_, kEffect));
  } else if (graph.dangling_references() > kMostDanglingByChance) {
    monitor_.warn(fmt::format("{} may be cut short: {} lead to objects that it lacks, {}.", name_,
                              format_count(graph.dangling_references(), "reference"), kEffect));
  }
}

void DumpReader::add(const RecordBatch& batch) {
  if (!batch.process.empty()) process_ = batch.process;
  if (batch.taken_at_ms) taken_at_ms_ = batch.taken_at_ms;
  if (batch.version && !own_) own_.emplace(name_, *batch.version, builder_);
  if (own_) return own_->add(batch);
  for (const Record& record : batch.records) {
    if (!record.is_root()) {
      add_object(record, batch.references_of(record), edge_numbers_.notes_of(record, batch));
      continue;
    }
    if (record.text == kFirstRoot) lacks_end_ = true;
    if (record.text == kLastRoot) lacks_end_ = false;
    for (const Address target : batch.references_of(record)) {
      add_root(record.text, target, record.text == kMachineStackRoot);
    }
  }
}

void DumpReader::add_root(std::string_view name, Address target, bool is_conservative) {
  if (name == "global_list" || name == kFinalizerRoot) lists_finalizers_ = true;
  builder_.add_root(name, target, is_conservative);
}

void DumpReader::add_object(const Record& record, std::span<const Address> references,
                            std::span<const EdgeNote> notes) {
  const PendingType& type = type_of(record);
  ObjectFacts object{
      .address = record.address,
      .bytes = record.bytes,
      .type = type.id,
      .kind = type.kind,
      .length = record.length,
      .text = record.text,
      .value_hash = record.value_hash,
      .site = site_of(record),
      .generation = record.generation,
      .listed_references = record.reference_count,
  };
  std::string singleton_label;
  if (type.kind == ObjectKind::kClass && is_real_name(record.text)) {
    class_names_.try_emplace(record.address, record.text);
    if (record.is_singleton)
      object.text = singleton_label = fmt::format("singleton of {}", record.text);
  }
  const NodeId node = builder_.add_object(object);
  if (!record.class_address || !record.text_if_decimal.empty() ||
      (type.kind == ObjectKind::kPlain && !record.text.empty())) {
    note_rare_object(record, node);
  }
  add_references(builder_, references, notes);
  if (!record.class_address) return;
  // An IMEMO has no class. That key shows its second word, such as the constant that it caches. A
  // call's cache has a class there, which it does not keep alive.
  if (type.kind != ObjectKind::kInternal || record.tag != "IMEMO") {
    builder_.add_reference(record.class_address, class_edge_);
  } else if (record.text != "callcache") {
    builder_.add_reference(record.class_address);
  }
}

void DumpReader::note_rare_object(const Record& record, NodeId node) {
  if (record.text == "ObjectTracing/allocation_info_tracer" && record.tag == "DATA") {
    builder_.mark_tracer(node);
  } else if (const std::string_view text = record.text_if_decimal; !text.empty()) {
    decimal_texts_.push_back(
        {node, std::string(text.substr(0, builder_.columns().text_bytes)), hash_bytes(text)});
  } else if (!record.class_address && record.tag == "ARRAY" && record.reference_count > 0 &&
             record.length - record.reference_count <= 1) {
    hidden_lists_.push_back(node);  // a list of finalizers may start with its object's id
  }
}

const DumpReader::PendingType& DumpReader::type_of(const Record& record) {
  const uint64_t hash = (record.class_address.value() + record.tag[0]) * 0x9e3779b97f4a7c15;
  const PendingType*& recent = recent_types_[hash >> (64 - kRecentBits)];
  if (recent == nullptr || recent->class_address != record.class_address ||
      !same_word(recent->tag, record.tag)) {
    const std::string tag(record.tag);
    const auto [entry, is_new] = types_.try_emplace({record.class_address, tag});
    if (is_new) entry->second = {record.class_address, tag, kind_of(tag), builder_.add_type(tag)};
    recent = &entry->second;
  }
  return *recent;
}

SiteId DumpReader::site_of(const Record& record) {
  if (record.site_hash == 0) return kNoSite;
  auto& recent = recent_sites_[record.site_hash % (size_t{1} << kRecentBits)];
  if (recent.first != record.site_hash) {
    const auto [entry, is_new] = sites_.try_emplace(record.site_hash);
    if (is_new) entry->second = builder_.site(record.file, record.line, record.method);
    recent = *entry;
  }
  return recent.second;
}

Heap read_dump(const std::string& path, const HeapColumns& columns, Monitor& monitor) {
  InputStream input(path, monitor);
  DumpReader reader(input.name(), columns, monitor);
  reader.read_all(input);
  return reader.finish();
}

void for_each_record(const std::string& path, Monitor& monitor,
                     const std::function<void(NodeId, const Record&)>& visit) {
  struct stat status {};
  if (path == "-" || (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))) {
    throw Error("a pipe cannot be read a second time.", "Save the dump to a file first.");
  }
  WithoutWarnings quiet(monitor);
  InputStream input(path, quiet);
  NodeId next = 0;
  bool is_own = false;
  RecordStream stream(input.name(), {}, quiet, [&](const RecordBatch& batch) {
    is_own = is_own || batch.version;
    for (const Record& record : batch.records) {
      if (!record.is_root() && !(is_own && OwnDump::names_a_type(record))) visit(next++, record);
    }
  });
  stream.read_all(input);
  stream.finish();
}

}  // namespace biopsy::dump_format
