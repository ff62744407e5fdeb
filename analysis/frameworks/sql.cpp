#include "frameworks/sql.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace biopsy::frameworks {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_in_word(unsigned char letter) {
  return letter == '_' || letter > 127 || std::isalnum(letter) != 0;
}

std::string_view word_at(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_in_word) - text.begin());
}

bool is_one_of(std::string_view word, std::string_view keywords) {
  std::string upper(word);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  const std::vector<std::string_view> all = split(keywords, ' ');
  return std::ranges::count(all, upper) > 0;
}

// Between brackets, which quote a name in some dialects and hold an array in others.
bool has_open_quote(std::string_view text) {
  return std::ranges::count(text, '\'') % 2 != 0 || std::ranges::count(text, '"') % 2 != 0;
}

class Masker {
 public:
  explicit Masker(std::string_view sql) : rest_(sql) {}

  std::string run() {
    while (!rest_.empty()) step();
    return std::string(trim(out_));
  }

 private:
  void step() {
    const auto letter = static_cast<unsigned char>(rest_[0]);
    if (rest_.starts_with("/*")) {
      const size_t end = rest_.find("*/", 2);
      return skip_comment(rest_.find("/*", 2) < end ? kNowhere : end, 2);  // only some nest them
    }
    if (rest_.starts_with("--") || (letter == '#' && rest_.find_first_of(">-") != 1))
      return skip_comment(rest_.find('\n'), 1);
    if (std::isspace(letter) != 0) return skip_comment(0, 1);
    if (letter == '\'' || letter == '"' || letter == '`') return take_quoted(rest_[0]);
    if (letter == '[' && has_open_quote(rest_.substr(0, rest_.find(']')))) return mask(kNowhere);
    if (letter == '$') return take_dollar();
    if (!is_in_word(letter)) return keep(1);
    const std::string_view word = word_at(rest_);
    if (std::isdigit(letter) != 0) return mask(word.size());
    if (is_one_of(word, "INSERT") && trim(out_).empty()) lists_columns_ = true;
    if (is_one_of(word, "VALUES VALUE SELECT SET")) lists_columns_ = false;
    keep(word.size());
    expects_name_ = is_one_of(word, "FROM JOIN INTO UPDATE TABLE");
  }

  void keep(size_t count) {
    out_ += rest_.substr(0, count);
    rest_.remove_prefix(count);
    expects_name_ = false;
  }

  // Lists of any length, and numbers with a point, come out alike.
  void mask(size_t count) {
    rest_.remove_prefix(std::min(count, rest_.size()));
    expects_name_ = false;
    for (const std::string_view joint : {"?", "?.", "?, ", "?,"}) {
      if (!out_.ends_with(joint)) continue;
      out_.resize(out_.size() - joint.size());
      break;
    }
    out_ += '?';
  }

  void skip_comment(size_t end, size_t closing) {
    rest_.remove_prefix(end == kNowhere ? rest_.size() : end + closing);
    if (!out_.ends_with(' ')) out_ += ' ';
  }

  // Double quotes hold a name in most dialects and a string in MySQL and SQLite, so they are kept
  // only where no string could stand.
  void take_quoted(char quote) {
    const size_t end = rest_.find(quote, 1);
    if (end == kNowhere || rest_[end - 1] == '\\') return mask(kNowhere);
    const std::string_view inside = rest_.substr(1, end - 1);
    const bool stands_for_name =
        quote == '`' || (expects_name_ && !trim(rest_.substr(end + 1)).starts_with(')')) ||
        lists_columns_ || out_.ends_with('.') || rest_.substr(end + 1).starts_with('.');
    const bool is_name = quote != '\'' && word_at(inside) == inside && stands_for_name;
    is_name ? keep(end + 1) : mask(end + 1);
  }

  // "$1", or PostgreSQL's "$tag$a string$tag$".
  void take_dollar() {
    const size_t length = 1 + word_at(rest_.substr(1)).size();
    if (!rest_.substr(length).starts_with('$')) return mask(length);
    const std::string_view tag = rest_.substr(0, length + 1);
    const size_t end = rest_.find(tag, tag.size());
    mask(end == kNowhere ? end : end + tag.size());
  }

  std::string_view rest_;
  std::string out_;
  bool expects_name_ = false;
  bool lists_columns_ = false;
};

}  // namespace

bool is_sql(std::string_view text) {
  constexpr size_t kLatestStart = 512;  // a comment may come first
  const std::string start = mask_sql(text.substr(0, kLatestStart));
  return is_one_of(word_at(std::string_view(start).substr(
                       std::min(start.find_first_not_of("( "), start.size()))),
                   "SELECT INSERT UPDATE DELETE WITH BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE SET "
                   "SHOW CREATE ALTER DROP TRUNCATE LOCK CALL COPY EXPLAIN PRAGMA REFRESH REPLACE "
                   "MERGE VACUUM ANALYZE START");
}

std::string mask_sql(std::string_view sql) {
  return Masker(sql).run();
}

}  // namespace biopsy::frameworks
