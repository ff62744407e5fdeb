#include "target/symbols/modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "target/memory/sampled_memory.h"
#include "target/symbols/debug_files.h"
#include "target/symbols/image_headers.h"

namespace biopsy {
namespace {

// People know the C library by its exported names, and its debug file takes long to inflate.
bool is_systems(std::string_view path) {
  return std::ranges::any_of(std::array{"[vdso]", "ld-", "libc.so", "libc-", "libpthread"},
                             [&](const char* start) { return base_name(path).starts_with(start); });
}

}  // namespace

Module::Module(const Target& target, Mapping first) : target_(target), first_(std::move(first)) {
  const ImageHeaders headers = read_image_headers(target, first_.start);
  bias_ = headers.bias;
  for (const Elf64_Phdr& header : headers.segments) {
    if (header.p_type == PT_GNU_EH_FRAME) unwind_index_ = headers.start_of(header);
    if (header.p_type != PT_LOAD) continue;
    segments_.push_back({headers.start_of(header), header.p_memsz, header.p_offset,
                         (header.p_flags & PF_W) != 0, (header.p_flags & PF_X) != 0});
  }
}

const Module::Segment* Module::segment_at(Address address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.start < segment.size) return &segment;
  }
  return nullptr;
}

const ElfFile* Module::loaded_file() const {
  constexpr uint64_t kLargestVdso = 1 << 20;
  if (!loaded_file_ && first_.path == "[vdso]") {
    const CopiedMemory image(target_, first_.start, std::min(first_.size(), kLargestVdso));
    loaded_file_ = ElfFile::from_image(std::string(image.bytes()));
  }
  if (!loaded_file_) loaded_file_ = ElfFile::open(target_.open_mapped_file(first_));
  return loaded_file_->get();
}

const ElfFile* Module::file() const {
  if (!debug_file_) {
    const ElfFile* loaded = loaded_file();
    const bool needs_one = loaded != nullptr && !loaded->has_debug_info() && !is_systems(path());
    debug_file_ = needs_one ? find_debug_file(target_, path(), *loaded) : nullptr;
  }
  return *debug_file_ ? debug_file_->get() : loaded_file();
}

std::optional<Address> Module::find_symbol(std::string_view name) const {
  const ElfFile::Symbol* symbol = file() != nullptr ? file()->symbol_named(name) : nullptr;
  if (symbol == nullptr) return std::nullopt;
  return Address(bias_ + symbol->address);
}

const DebugInfo& Module::debug_info() const {
  if (!debug_info_) debug_info_ = std::make_unique<DebugInfo>(*file());
  return *debug_info_;
}

std::vector<Frame> Module::frames_at(Address instruction) const {
  const uint64_t in_file = instruction.value() - bias_;
  std::vector<Frame> frames;
  if (file() != nullptr) frames = debug_info().frames_at(in_file);
  if (frames.empty()) frames.emplace_back();
  Frame& outermost = frames.back();
  if (const auto* symbol = file() != nullptr ? file()->function_at(in_file) : nullptr) {
    outermost.function = symbol->name;
  }
  if (outermost.function.empty() && outermost.file.empty()) outermost.offset = in_file;
  return frames;
}

std::vector<Frame> Module::definitions_at(Address instruction) const {
  if (file() == nullptr) return {};
  return debug_info().definitions_at(instruction.value() - bias_);
}

const FrameIndex& Module::frame_index() const {
  if (!frame_index_) {
    const ElfFile* with_frames = loaded_file() != nullptr ? loaded_file() : file();
    frame_index_ = with_frames != nullptr ? make_frame_index(*with_frames) : FrameIndex();
  }
  return *frame_index_;
}

std::vector<Address> Module::function_starts() const {
  constexpr uint32_t kMostFunctions = 1 << 24;
  std::vector<FrameIndex::Entry> listed;
  if (unwind_index_) {
    const auto index = target_.read<UnwindIndex>(unwind_index_);
    if (!index.is_searchable() || index.count > kMostFunctions) return {};
    listed.resize(index.count);
    target_.read_exactly(unwind_index_ + sizeof index, std::as_writable_bytes(std::span(listed)));
  }
  const Address base = unwind_index_ ? unwind_index_ : unwind_frames();
  const std::vector<FrameIndex::Entry>& entries = unwind_index_ ? listed : frame_index().entries;
  std::vector<Address> starts;
  starts.reserve(entries.size());
  for (const FrameIndex::Entry& entry : entries) {
    starts.push_back(base + static_cast<uint64_t>(entry.function));
  }
  return starts;
}

bool Module::is_twin(const ElfFile& other) const {
  for (const std::string_view name : {".note.gnu.build-id", ".text"}) {
    const auto theirs = other.section_named(name);
    if (!theirs || theirs->bytes.empty()) continue;
    // The file is better than the memory, where a debugger may have put breakpoints.
    const ElfFile* loaded_from = loaded_file();
    if (const auto ours =
            loaded_from != nullptr ? loaded_from->section_named(name) : std::nullopt) {
      return ours->address == theirs->address && ours->bytes == theirs->bytes;
    }
    const CopiedMemory loaded(target_, Address(bias_ + theirs->address), theirs->bytes.size());
    if (loaded.bytes() == theirs->bytes) return true;
  }
  return false;
}

void Module::replace_file(std::unique_ptr<ElfFile> twin) {
  debug_info_.reset();
  debug_file_ = std::move(twin);
}

void Modules::use_symbols_file(const std::string& path) {
  const std::string next_step =
      "Give --symbols the executable or library as it was before it was stripped.";
  std::unique_ptr<ElfFile> twin = ElfFile::open_path(path, next_step);
  const Module* running = executable();
  const auto is_it = [&] { return running != nullptr && running->is_twin(*twin); };
  for (auto mapping = mappings_->begin(); mapping != mappings_->end() && !is_it(); ++mapping) {
    if (mapping->executable) running = at(mapping->start);
  }
  if (!is_it()) {
    throw Error(fmt::format("{} is not the same build as {} runs.", path, target_.name()),
                next_step);
  }
  if (twin->is_stripped()) throw Error(path + " is stripped too.", next_step);
  const auto same = [&](const Module& module) { return &module == running; };
  std::find_if(loaded_.begin(), loaded_.end(), same)->replace_file(std::move(twin));
}

const Module* Modules::at(Address address) const {
  for (const Module& module : loaded_) {
    if (module.segment_at(address) != nullptr) return &module;
  }
  const Mapping* holder = find_mapping(*mappings_, address);
  if (holder == nullptr || holder->path.empty()) return nullptr;

  // A file's first page may be mapped more than once: the right one explains the holder.
  constexpr ptrdiff_t kMostMappingsOfAModule = 32;
  const ptrdiff_t last = holder - mappings_->data();
  for (ptrdiff_t index = last; index >= 0 && last - index < kMostMappingsOfAModule; --index) {
    const Mapping& first = mappings()[index];
    if (first.file_offset != 0 || first.path != holder->path) continue;
    const Module::Segment* segment = loaded_.emplace_back(target_, first).segment_at(address);
    if (segment != nullptr && segment->executable == holder->executable &&
        segment->start - segment->file_offset == holder->start - holder->file_offset) {
      return &loaded_.back();
    }
    loaded_.pop_back();
  }
  return nullptr;
}

}  // namespace biopsy
