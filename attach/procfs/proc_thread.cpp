#include "attach/procfs/proc_thread.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "attach/procfs/proc.h"
#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::proc {
namespace {

using Line = std::array<char, 256>;

// Each read from the start of such a file gives fresh text.
std::string_view read_afresh(const Descriptor& file, Line& line) {
  const ssize_t length = pread(file.number(), line.data(), line.size(), 0);
  return trim({line.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))});
}

Address address_in(std::string_view field) {
  return parse_address(field).value_or(Address());
}

class ProcThread : public KernelThread {
 public:
  ProcThread(int pid, int id)
      : id_(id),
        folder_(path(pid, fmt::format("task/{}/", id))),
        system_call_(open_file("syscall")),
        turns_(open_file("schedstat")) {}

  int id() const override { return id_; }

  std::optional<State> state() const override {
    Line line;
    const std::string_view text = read_afresh(system_call_, line);
    if (text.empty()) return std::nullopt;
    if (text == "running") return State{};
    const std::vector<std::string_view> fields = split(text, ' ');
    if (fields.size() < 3) return std::nullopt;
    const auto number = parse_unsigned(fields.front());
    return State{is_stopped() ? State::Kind::kStopped : State::Kind::kBlocked,
                 number ? static_cast<int64_t>(*number) : -1, address_in(fields[fields.size() - 2]),
                 address_in(fields.back())};
  }

  std::optional<Turns> turns() const override {
    Line line;
    const std::vector<std::string_view> fields = split(read_afresh(turns_, line), ' ');
    if (fields.size() < 3) return std::nullopt;
    const uint64_t count = parse_unsigned(fields[2]).value_or(0);
    if (count == 0) return std::nullopt;
    return Turns{count, Duration(parse_unsigned(fields[1]).value_or(0)),
                 Duration(parse_unsigned(fields[0]).value_or(0))};
  }

 private:
  Descriptor open_file(const char* name) const {
    return Descriptor(open((folder_ + name).c_str(), O_RDONLY | O_CLOEXEC));
  }

  // By a debugger or a signal. The letter follows the name, which is in parentheses.
  bool is_stopped() const {
    Line line;
    const std::string_view text = read_afresh(open_file("stat"), line);
    const std::string_view rest = text.substr(text.rfind(')') + 1);
    return rest.starts_with(" t") || rest.starts_with(" T");
  }

  int id_;
  std::string folder_;
  Descriptor system_call_;
  Descriptor turns_;
};

}  // namespace

std::unique_ptr<KernelThread> watch_thread(int pid, int own_id) {
  for (const int id : shares_namespace(pid, "pid") ? std::vector{own_id} : threads(pid)) {
    if (innermost_id(id) != own_id) continue;
    if (auto thread = open_thread(pid, id)) return thread;
  }
  return nullptr;
}

std::unique_ptr<KernelThread> open_thread(int pid, int id) {
  auto thread = std::make_unique<ProcThread>(pid, id);
  return thread->state() ? std::move(thread) : nullptr;
}

}  // namespace biopsy::proc
