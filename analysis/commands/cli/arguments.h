#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/duration.h"
#include "commands/command.h"

namespace biopsy {

// A command's parsed words. Every value was checked against its option's kind while parsing, so a
// mistake is reported before any work is done. Of a repeated option, the last value counts.
class Arguments {
 public:
  // Throws UsageError.
  Arguments(const Command& command, std::vector<std::string> words);

  const std::vector<std::string>& operands() const { return operands_; }

  // The words after "--", for a command that takes a program; empty if there is none.
  const std::vector<std::string>& program() const { return program_; }

  bool has(const Option& option) const { return values_.contains(option.name); }
  std::vector<std::string> all(const Option& option) const;
  std::optional<std::string> text(const Option& option) const;
  std::optional<uint64_t> number(const Option& option) const;
  std::optional<uint64_t> bytes(const Option& option) const;
  std::optional<Duration> duration(const Option& option) const;
  std::optional<Address> address(const Option& option) const;

 private:
  std::vector<std::string> operands_;
  std::vector<std::string> program_;
  std::map<std::string_view, std::vector<std::string>> values_;
};

// The command's own options, then the universal ones.
std::vector<Option> options_of(const Command& command);

// Splits a debugger's command line as a shell would, at blanks outside quotes.
std::vector<std::string> split_words(std::string_view line);

}  // namespace biopsy
