#include "ruby/live/resident_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <utility>

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPage = InjectedPages::kPageBytes;
constexpr size_t kLongestLine = 512;
constexpr size_t kMostCodePages = 8;
constexpr Duration kLongestCall = 60s;
constexpr Duration kLongestAbandonedCall = 3s;

// The code starts with this, and then the address of the data.
std::string marker_of(const ResidentScript::Definition& definition) {
  return fmt::format("biopsy's resident script: {}\n", definition.name);
}

// The kernel may have merged ours with its neighbours, of which only a JIT's are large.
std::vector<Address> pages_that_may_be_ours(const Target& target) {
  constexpr uint64_t kNearAnEnd = 256 * kPage;
  std::vector<Address> pages;
  for (const Mapping& mapping : target.mappings()) {
    if (!mapping.executable || mapping.writable || !mapping.path.empty()) continue;
    for (uint64_t at = 0; at < mapping.size(); at += kPage) {
      if (at == kNearAnEnd && mapping.size() > 2 * kNearAnEnd) at = mapping.size() - kNearAnEnd;
      pages.push_back(mapping.start + at);
    }
  }
  return pages;
}

// So that backtraces and dumps say whose code it is. The quoted here-document leaves it as it is.
std::string named(std::string_view source) {
  return fmt::format("::TOPLEVEL_BINDING.eval(<<'END_OF_BIOPSY', '(biopsy)')\n{}\nEND_OF_BIOPSY\n",
                     source);
}

bool lies_in(Address address, Address start, uint64_t bytes) {
  return address >= start && address < start + bytes;
}

void write_word(Injector& injector, Address at, uint64_t word) {
  injector.write(at, InjectedPages::bytes_of(Address(word)));
}

}  // namespace

ResidentScript::Raised::Raised(const Target& target, std::string exception)
    : Error(fmt::format("our code raised {} in {}, which carries on.", exception, target.name())),
      exception_(std::move(exception)) {}

std::optional<ResidentScript> ResidentScript::find(Target& target, const Definition& definition) {
  const std::string marker = marker_of(definition);
  for (const Address code : pages_that_may_be_ours(target)) {
    if (target.read_c_string(code, marker.size()) != marker) continue;
    const auto data = target.try_read<Address>(code + marker.size());
    const auto found = data ? target.try_read<Directory>(*data) : std::nullopt;
    // The directory is written last, so it is empty if we were killed while installing.
    if (!found || !lies_in(found->job.post, code, kMostCodePages * kPage)) continue;
    const Address words[] = {found->job.started, found->job.exception_name,
                             found->variables,   found->result,
                             found->line,        found->line + kLongestLine};
    if (std::ranges::all_of(words, [&](Address word) { return lies_in(word, *data, kPage); })) {
      return ResidentScript(target, *data, *found);
    }
  }
  return std::nullopt;
}

ResidentScript ResidentScript::install(Target& target, const Interpreter& ruby,
                                       const Definition& definition, Injector& injector,
                                       Monitor& monitor) {
  const size_t bytes = definition.source.size() + definition.native.code_bytes;
  InjectedPages pages(injector, ruby.require("mmap"), bytes / kPage + 2);
  const Address data = pages.reserve(sizeof(Directory));
  pages.add(marker_of(definition));
  pages.add_word(data);

  Directory directory;
  directory.source = pages.add_text(named(definition.source));
  directory.line = pages.reserve(kLongestLine);
  directory.variables = pages.reserve(definition.variables.size() * sizeof(uint64_t));
  ScriptThread thread(target, ruby, pages, monitor);
  for (size_t i = 0; i < definition.variables.size(); ++i) {
    thread.add_step(
        {ruby.require("rb_define_variable"),
         {pages.add_text(definition.variables[i]), directory.variables + i * sizeof(uint64_t)}});
  }
  directory.result =
      thread.add_script_at(Operand::word_at(data + offsetof(Directory, to_evaluate)));
  if (definition.native.add) {
    directory.native_data = definition.native.add(pages, thread, directory.result);
  }
  directory.job = thread.prepare();
  injector.write(data, {reinterpret_cast<const char*>(&directory), sizeof directory});
  return {target, data, directory};
}

ResidentScript ResidentScript::find_or_install(Target& target, const Interpreter& ruby,
                                               const Definition& definition, Injector& injector,
                                               Monitor& monitor) {
  if (auto found = find(target, definition)) return *found;
  return install(target, ruby, definition, injector, monitor);
}

uint64_t ResidentScript::variable(size_t index) const {
  const auto value = target_->read<uint64_t>(directory_.variables + index * sizeof(uint64_t));
  return (value & 1) != 0 ? value >> 1 : 0;
}

uint64_t ResidentScript::call(const std::string& line, Injector& injector, Monitor& monitor) {
  if (line.size() >= kLongestLine) throw std::logic_error("too long a line for a resident script");
  finish_abandoned_call(injector, monitor);
  if (directory_.is_loaded == 0) {
    evaluate(directory_.source, injector, monitor);
    write_word(injector, data_ + offsetof(Directory, is_loaded), directory_.is_loaded = 1);
  }
  injector.write(directory_.line, {line.c_str(), line.size() + 1});
  return evaluate(directory_.line, injector, monitor);
}

// A run that was killed may have left a call that still needs the words which we are about to
// write. It never ends in a process that was forked meanwhile, which lacks the thread.
void ResidentScript::finish_abandoned_call(Injector& injector, Monitor& monitor) {
  if (!directory_.to_evaluate) return;
  directory_.job.post_until_started(*target_, injector, monitor);
  await_end(kLongestAbandonedCall, monitor);
}

uint64_t ResidentScript::evaluate(Address text, Injector& injector, Monitor& monitor) {
  const ScriptJob& job = directory_.job;
  if (directory_.to_evaluate != text) {
    write_word(injector, data_ + offsetof(Directory, to_evaluate), text.value());
    directory_.to_evaluate = text;
  }
  write_word(injector, job.exception_name, 0);
  write_word(injector, job.started, 0);
  try {
    job.post_until_started(*target_, injector, monitor);
  } catch (const Error&) {
    write_word(injector, job.started, 1);  // or it would run long after we said that it failed
    throw;
  }
  if (!await_end(kLongestCall, monitor)) {
    throw Error(fmt::format("our code has not finished in {} after {}, and still may.",
                            target_->name(), format_duration(kLongestCall)),
                "See what holds it up with `biopsy fibers`.");
  }
  std::string exception = target_->read_c_string(target_->read<Address>(job.exception_name), 256);
  if (exception != "NilClass") throw Raised(*target_, std::move(exception));
  return target_->read<uint64_t>(directory_.result) >> 1;
}

bool ResidentScript::await_end(Duration longest, Monitor& monitor) {
  const auto deadline = Clock::now() + longest;
  while (!target_->read<Address>(directory_.job.exception_name)) {
    if (Clock::now() > deadline) return false;
    let_script_run(*target_, monitor);
  }
  return true;
}

}  // namespace biopsy::ruby
