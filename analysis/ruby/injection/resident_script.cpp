#include "ruby/injection/resident_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <utility>

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPage = InjectedPages::kPageBytes;
constexpr size_t kLongestLine = 768;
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
    const Address words[] = {found->job.state, found->job.state + sizeof(JobState),
                             found->variables, found->result,
                             found->line,      found->line + kLongestLine};
    if (std::ranges::all_of(words, [&](Address word) { return lies_in(word, *data, kPage); })) {
      return ResidentScript(target, *data, *found);
    }
  }
  return std::nullopt;
}

ResidentScript ResidentScript::install(Target& target, const Interpreter& ruby,
                                       const Definition& definition, Injector& injector) {
  const size_t bytes = definition.source.size() + definition.native.code_bytes + job_code().size();
  const size_t code_pages = bytes / kPage + 2;
  target.check_needs({.address_space = (code_pages + 1) * kPage}, "our code in " + target.name());
  InjectedPages pages(injector, ruby.require("mmap"), code_pages);
  const Address data = pages.reserve(sizeof(Directory));
  pages.add(marker_of(definition));
  pages.add_word(data);

  Directory directory;
  directory.source = pages.add_text(named(definition.source));
  directory.line = pages.reserve(kLongestLine);
  directory.variables = pages.reserve(definition.variables.size() * sizeof(uint64_t));
  directory.is_loaded = definition.source.empty() ? 1 : 0;
  JobBuilder job(target, ruby, pages);
  if (definition.needs_objspace) job.require_objspace();
  for (size_t i = 0; i < definition.variables.size(); ++i) {
    job.add_step(
        {ruby.require("rb_define_variable"),
         {pages.add_text(definition.variables[i]), directory.variables + i * sizeof(uint64_t)}});
  }
  directory.result = job.add_script(Operand::word_at(data + offsetof(Directory, to_evaluate)));
  if (definition.native.add) {
    directory.native_data = definition.native.add(pages, job, directory.result);
  }
  directory.job = job.finish();
  injector.write(data, {reinterpret_cast<const char*>(&directory), sizeof directory});
  return {target, data, directory};
}

ResidentScript ResidentScript::find_or_install(Target& target, const Interpreter& ruby,
                                               const Definition& definition, Injector& injector) {
  if (auto found = find(target, definition)) return *found;
  return install(target, ruby, definition, injector);
}

uint64_t ResidentScript::variable(size_t index) const {
  const auto value = target_->read<uint64_t>(address_of_variable(index));
  return (value & 1) != 0 ? value >> 1 : 0;
}

uint64_t ResidentScript::call(const std::string& line, Injector& injector, Monitor& monitor,
                              const std::function<void()>& meanwhile) {
  if (line.size() >= kLongestLine) throw std::logic_error("too long a line for a resident script");
  finish_abandoned_call(injector, monitor);
  if (directory_.is_loaded == 0) {
    evaluate(directory_.source, injector, monitor, {});
    write_word(injector, data_ + offsetof(Directory, is_loaded), directory_.is_loaded = 1);
  }
  injector.write(directory_.line, {line.c_str(), line.size() + 1});
  return evaluate(directory_.line, injector, monitor, meanwhile);
}

// A run that was killed may have left a call that still needs the words which we are about to
// write. It never ends in a process that another thread forked meanwhile.
void ResidentScript::finish_abandoned_call(Injector& injector, Monitor& monitor) {
  if (!directory_.to_evaluate) return;
  directory_.job.post_until_started(*target_, injector, monitor);
  for (const auto deadline = Clock::now() + kLongestAbandonedCall;
       job_state().outcome == 0 && Clock::now() < deadline;) {
    let_script_run(*target_, monitor);
  }
}

// So that a job does not run long after we said that it failed. False if it has begun. The job
// swaps the whole word for 1, so our mark is beside a 1 only if the job came first.
bool ResidentScript::withdraw(Injector& injector) {
  constexpr uint64_t kBegunAndMarked = 0x101;
  const Address state = directory_.job.state;
  injector.write(state + offsetof(JobState, started) + 1, "\1");
  const JobState marked = job_state();
  if (marked.started == kBegunAndMarked || marked.outcome != 0) return false;
  write_word(injector, state + offsetof(JobState, outcome), 1);  // no later call waits for it
  return true;
}

void ResidentScript::await_outcome(Monitor& monitor, const std::function<void()>& meanwhile) {
  for (const auto deadline = Clock::now() + kLongestCall; job_state().outcome == 0;
       let_script_run(*target_, monitor)) {
    if (meanwhile) {
      meanwhile();
    } else if (Clock::now() > deadline) {
      throw Error(fmt::format("our code has not finished in {} after {}, and still may.",
                              target_->name(), format_duration(kLongestCall)),
                  "See what holds it up with `biopsy fibers`.");
    }
  }
}

void ResidentScript::run_job(Injector& injector, Monitor& monitor,
                             const std::function<void()>& meanwhile) {
  const ScriptJob& job = directory_.job;
  write_word(injector, job.state + offsetof(JobState, outcome), 0);
  bool has_begun = false;
  try {
    write_word(injector, job.state + offsetof(JobState, started), 0);
    job.post_until_started(*target_, injector, monitor);
    has_begun = true;
    await_outcome(monitor, meanwhile);
  } catch (const Cancelled&) {
    if ((!has_begun && withdraw(injector)) || meanwhile) throw;
    await_outcome(monitor, {});
    monitor.cancel_later();
  } catch (const Error&) {
    if (!has_begun) withdraw(injector);
    throw;
  }
}

uint64_t ResidentScript::evaluate(Address text, Injector& injector, Monitor& monitor,
                                  const std::function<void()>& meanwhile) {
  monitor.check();  // a job may begin before the next check
  if (directory_.to_evaluate != text) {
    write_word(injector, data_ + offsetof(Directory, to_evaluate), text.value());
    directory_.to_evaluate = text;
  }
  run_job(injector, monitor, meanwhile);
  const JobState state = job_state();
  time_taken_ += Duration(state.nanoseconds);
  std::string outcome = target_->read_c_string(Address(state.outcome), 256);
  if (outcome == kJobCannotDefer) {
    throw Unsafe(
        fmt::format("the threads of {} are laid out in a way that biopsy does not know, "
                    "so it runs no code on them.",
                    target_->name()));
  }
  if (outcome != kJobDone) throw Raised(*target_, std::move(outcome));
  return target_->read<uint64_t>(directory_.result) >> 1;
}

}  // namespace biopsy::ruby
