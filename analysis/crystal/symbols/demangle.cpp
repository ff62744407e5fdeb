#include "crystal/symbols/demangle.h"

#include <algorithm>

namespace biopsy::crystal {
namespace {

// A method's symbol is *[Receiver[@Owner](#|::)]name[<Arguments>][:Result].

bool starts_type(std::string_view text) {
  return !text.empty() && text[0] >= 'A' && text[0] <= 'Z';
}

// The length of the type that `text` starts with, such as "A::B(C::D)+".
size_t type_length(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '(') ++depth;
    if (c == ')') --depth;
    if (depth > 0) continue;
    if (c == '#' || c == '@') return at;
    if (text.substr(at).starts_with("::") && !starts_type(text.substr(at + 2))) return at;
  }
  return text.size();
}

std::string_view method_name(std::string_view text) {
  // These start as an argument list does.
  for (const std::string_view name : {"<=>", "<<", "<=", "<"}) {
    if (!text.starts_with(name)) continue;
    const std::string_view rest = text.substr(name.size());
    if (rest.empty() || rest[0] == '<' || rest[0] == ':') return name;
  }
  return text.substr(0, text.find_first_of("<:"));
}

// A private type is prefixed with its file.
std::string_view without_file(std::string_view text) {
  constexpr std::string_view kEnd = ".cr::";
  const size_t end = text.starts_with('/') ? text.find(kEnd) : text.npos;
  return end == text.npos ? text : text.substr(end + kEnd.size());
}

std::string_view plain_type(std::string_view type) {
  for (const std::string_view suffix : {":Module", ".class", "+"}) {
    if (type.ends_with(suffix)) type.remove_suffix(suffix.size());
  }
  return type;
}

// `text` is what follows the receiver and the owner.
void read_method(std::string_view text, Signature& signature) {
  signature.name = method_name(text);
  text.remove_prefix(signature.name.size());
  // Named arguments come first, as in "new:initial_capacity<Int32>".
  while (text.size() > 1 && text[0] == ':' && (text[1] == '_' || text[1] >= 'a')) {
    text.remove_prefix(std::min(text.find_first_of("<:", 1), text.size()));
  }
  const size_t end = text.rfind('>');
  if (text.starts_with('<') && end != text.npos) {
    signature.arguments = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
  }
  if (text.starts_with(':')) signature.result = text.substr(1);
}

}  // namespace

Signature signature_of(std::string_view symbol) {
  Signature signature;
  if (!symbol.starts_with('*')) return signature;
  std::string_view rest = without_file(symbol.substr(1));
  if (starts_type(rest)) {
    rest.remove_prefix(type_length(rest));
    signature.receiver = symbol.substr(1, symbol.size() - 1 - rest.size());
    if (rest.starts_with('@')) {
      rest = without_file(rest.substr(1));
      rest.remove_prefix(type_length(rest));
    }
    if (!rest.starts_with('#') && !rest.starts_with("::")) return signature;
    signature.of_instance = rest.starts_with('#');
    rest.remove_prefix(signature.of_instance ? 1 : 2);
  }
  read_method(rest, signature);
  return signature;
}

bool is_cut(std::string_view symbol) {
  if (!symbol.starts_with('*')) return false;
  const std::string_view rest = without_file(symbol.substr(1));
  return starts_type(rest) && type_length(rest) == rest.size();
}

std::string demangle_cut(std::string_view symbol, std::string_view method) {
  const std::string receiver(plain_type(without_file(symbol.substr(1))));
  const std::string name(method_name(method));
  // All that a stripped program keeps of an inherited or generic method.
  if (name.empty()) return "a method of " + receiver;
  if (name == "new" || symbol.ends_with(".class") || symbol.ends_with(":Module")) {
    return receiver + '.' + name;
  }
  return receiver + (name == "initialize" ? '#' : ':') + name;
}

std::string demangle(std::string_view symbol) {
  if (symbol.starts_with("~proc")) return "->";
  if (!symbol.starts_with('*') || symbol.size() == 1) return std::string(symbol);
  if (is_cut(symbol)) return demangle_cut(symbol, {});
  const Signature method = signature_of(symbol);
  if (method.receiver.empty()) return std::string(method.name);
  const std::string receiver(plain_type(without_file(method.receiver)));
  if (method.name.empty()) return std::string(symbol);
  return receiver + (method.of_instance ? '#' : '.') + std::string(method.name);
}

}  // namespace biopsy::crystal
