#include "attach/cli/line_reader.h"

#include <histedit.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <cstdio>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

std::optional<std::string> read_plain_line() {
  constexpr size_t kLongestLine = 1 << 20;
  std::string line;
  for (int c = 0; (c = std::getchar()) != '\n';) {
    if (c != EOF) {
      line += static_cast<char>(c);
    } else if (std::ferror(stdin) != 0 && errno == EINTR) {
      std::clearerr(stdin);
    } else {
      return line.empty() ? std::nullopt : std::optional(line);
    }
    if (line.size() > kLongestLine) {
      throw Error("a line of standard input is over 1 MiB long.", "Give one command a line.");
    }
  }
  return line;
}

}  // namespace

// The history is not saved, since what people search a heap for is often secret.
class LineReader::Editor {
 public:
  Editor() {
    if (!line_ || !history_) throw std::bad_alloc();
    constexpr int kRememberedLines = 1000;
    HistEvent event{};
    history(history_.get(), &event, H_SETSIZE, kRememberedLines);
    history(history_.get(), &event, H_SETUNIQUE, 1);
    el_set(line_.get(), EL_CLIENTDATA, this);
    el_set(line_.get(), EL_PROMPT, &Editor::prompt_of);
    el_set(line_.get(), EL_EDITOR, "emacs");
    el_set(line_.get(), EL_HIST, history, history_.get());
    el_set(line_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(line_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_source(line_.get(), nullptr);
  }

  std::optional<std::string> read(std::string_view prompt) {
    prompt_ = prompt;
    el_resize(line_.get());
    int count = 0;
    const char* text = el_gets(line_.get(), &count);
    if (text == nullptr) {
      const bool interrupted = count < 0 && errno == EINTR;
      std::fputs("\n", stderr);
      return interrupted ? std::optional<std::string>("") : std::nullopt;
    }
    std::string line(trim(text));
    HistEvent event{};
    if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
    return line;
  }

 private:
  static char* prompt_of(EditLine* line) {
    void* editor = nullptr;
    el_get(line, EL_CLIENTDATA, &editor);
    return static_cast<Editor*>(editor)->prompt_.data();
  }

  std::string prompt_;
  std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  // It draws on standard error, so that results can be sent elsewhere.
  std::unique_ptr<EditLine, void (*)(EditLine*)> line_{el_init("biopsy", stdin, stderr, stderr),
                                                       el_end};
};

LineReader::LineReader() = default;
LineReader::~LineReader() = default;

std::optional<std::string> LineReader::read(std::string_view prompt) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) return read_plain_line();
  if (!editor_) {
    std::setlocale(LC_CTYPE, "");  // libedit drops what is not a character of the locale
    editor_ = std::make_unique<Editor>();
  }
  return editor_->read(prompt);
}

}  // namespace biopsy
