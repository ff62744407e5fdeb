#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>

#include "base/duration.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

constexpr int kSilenceLimitMs = 600'000;  // an optimising compiler on a busy machine is slow

std::array<Descriptor, 2> make_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void drain(Descriptor& pipe, std::string& into) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(pipe.number(), buffer.data(), buffer.size());
  if (count > 0) into.append(buffer.data(), count);
  if (count == 0) pipe = {};
}

}  // namespace

Process::Process(const Words& words) {
  auto in = make_pipe();
  auto out = make_pipe();
  auto err = make_pipe();
  std::vector<char*> argv;
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // so that the tests pass under Yama
    for (const int number : {SIGPIPE, SIGINT, SIGQUIT}) std::signal(number, SIG_DFL);
    dup2(in[0].number(), STDIN_FILENO);
    dup2(out[1].number(), STDOUT_FILENO);
    dup2(err[1].number(), STDERR_FILENO);
    execvp(argv[0], argv.data());
    std::perror(argv[0]);
    _exit(127);
  }
  in_ = std::move(in[1]);
  out_ = std::move(out[0]);
  err_ = std::move(err[0]);
  fcntl(in_.number(), F_SETFL, O_NONBLOCK);
}

Process::~Process() {
  if (reaped_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

// Moves some bytes in either direction. False once there is nothing more to move.
bool Process::exchange() {
  if (unsent_.empty() && close_input_) in_ = {};
  if (!out_ && !err_) return false;
  std::array<pollfd, 3> pipes{{{unsent_.empty() ? -1 : in_.number(), POLLOUT, 0},
                               {out_.number(), POLLIN, 0},
                               {err_.number(), POLLIN, 0}}};
  if (poll(pipes.data(), pipes.size(), kSilenceLimitMs) == 0) {
    throw std::runtime_error("a program hangs after printing: " + outcome_.out + outcome_.err);
  }
  if (pipes[0].revents != 0) {
    const ssize_t count = write(in_.number(), unsent_.data(), unsent_.size());
    if (count >= 0 || errno == EPIPE) unsent_.erase(0, count);
  }
  if (pipes[1].revents != 0) drain(out_, outcome_.out);
  if (pipes[2].revents != 0) drain(err_, outcome_.err);
  return true;
}

void Process::send(const std::string& text) {
  unsent_ += text;
  while (!unsent_.empty() && exchange()) {
  }
}

std::string Process::read_line() {
  while (!contains(outcome_.out, "\n")) {
    if (!exchange()) throw std::runtime_error("a program ended early: " + outcome_.err);
  }
  std::string line = outcome_.out.substr(0, outcome_.out.find('\n'));
  outcome_.out.erase(0, line.size() + 1);
  return line;
}

std::string Process::wait_for(const std::string& prefix) {
  for (;;) {
    const std::string line = read_line();
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
}

Outcome Process::finish(const std::string& last_input) {
  unsent_ += last_input;
  close_input_ = true;
  while (exchange()) {
  }
  int status = 0;
  waitpid(pid_, &status, 0);
  reaped_ = true;
  outcome_.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return std::move(outcome_);
}

Outcome Process::interrupt() {
  kill(pid_, SIGINT);
  return finish();
}

void Process::wait_until_idle() const {
  wait_until("it is idle",
             [&] { return contains(read_file("/proc/" + pid_text() + "/wchan"), "poll"); });
}

std::string Process::write_core(const std::string& path) const {
  output_of({"gdb", "-nx", "-batch", "-readnever", "-iex", "set debuginfod enabled off", "-p",
             pid_text(), "-ex", "gcore " + path});
  return path;
}

Outcome run(const Words& words, const std::string& input) {
  return Process(words).finish(input);
}

std::string output_of(const Words& words, const std::string& input) {
  Outcome outcome = run(words, input);
  if (outcome.exit_code != 0) {
    throw std::runtime_error(words[0] + " ended with " + std::to_string(outcome.exit_code) + ": " +
                             outcome.out + outcome.err);
  }
  return std::move(outcome.out);
}

Outcome biopsy(Words arguments, const std::string& input) {
  arguments.insert(arguments.begin(), build_path("biopsy"));
  return run(arguments, input);
}

Json biopsy_json(const Words& arguments, const std::string& input) {
  return Json::parse(output_of(Words{build_path("biopsy")} + arguments + Words{"--json"}, input));
}

void wait_until(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (Clock::now() > deadline) throw std::runtime_error("waited in vain until " + what);
    usleep(1000);
  }
}

}  // namespace biopsy::test
