#include "ruby/heap/proc_labeller.h"

#include <fmt/core.h>

#include <cstring>

#include "base/io/json_writer.h"
#include "ruby/fibers/backtraces.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {

ProcLabeller::ProcLabeller(const Target& dumped, const Interpreter& ruby,
                           const std::string& symbols_file, Sink& out)
    : dumped_(dumped), ruby_(ruby), out_(out) {
  const Modules modules(dumped, dumped.recent_mappings(), symbols_file);
  try {
    roots_ = find_vm_roots(dumped, ruby, modules);
    roots_->library = nullptr;  // it goes with the modules
  } catch (const Error&) {
    roots_.reset();
  }
}

void ProcLabeller::write(std::string_view bytes) {
  if (!roots_) return out_.write(bytes);
  const size_t whole = bytes.rfind('\n') + 1;
  if (whole > 0) {
    const size_t first = bytes.find('\n') + 1;
    write_lines(unfinished_line_ += bytes.substr(0, first));
    unfinished_line_.clear();
    write_lines(bytes.substr(first, whole - first));
  }
  unfinished_line_ += bytes.substr(whole);

  // A large Array's line has many megabytes, which a container may not have to spare.
  constexpr size_t kLongestLineOfAProc = 64 << 10;
  if (unfinished_line_.size() > kLongestLineOfAProc) finish();
}

void ProcLabeller::write_lines(std::string_view lines) {
  constexpr std::string_view kMark = R"(, "struct":"proc")";
  const CachedMemory memory(dumped_);
  while (const void* mark = memmem(lines.data(), lines.size(), kMark.data(), kMark.size())) {
    const size_t at = static_cast<const char*>(mark) - lines.data();
    const size_t start = lines.rfind('\n', at) + 1;
    const size_t brace = lines.find('\n', at) - 1;
    out_.write(lines.substr(0, brace));
    if (lines[brace] == '}') out_.write(label_of(lines.substr(start, brace - start), memory));
    lines.remove_prefix(brace);
  }
  out_.write(lines);
}

std::string ProcLabeller::label_of(std::string_view line, const Memory& memory) try {
  constexpr std::string_view kStart = R"({"address":")";
  if (!line.starts_with(kStart)) return {};
  line.remove_prefix(kStart.size());
  const Address proc = parse_address(line.substr(0, line.find('"'))).value_or(Address());
  const Objects objects(memory, roots_->layout);
  const Address code = objects.pointer(objects.data(proc), roots_->layout.block_iseq);
  // In a process that has run on, the slot may have a new tenant.
  if (line.find(to_string(code) + '"') == line.npos) return {};

  const auto [entry, is_new] = labels_.try_emplace(code);
  if (is_new) {
    const Names names(objects, roots_->vm, roots_->symbols);
    const auto site = Backtraces(objects, names, ruby_).site_of(proc);
    if (site && site->line != 0) {
      entry->second = R"(, "label":)" + json_quoted(fmt::format("{}:{}", site->file, site->line));
    }
  }
  return entry->second;
} catch (const UnreadableMemory&) {
  return {};
}

}  // namespace biopsy::ruby
