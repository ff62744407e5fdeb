#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace biopsy::test {

// JSON as an independent, strict parser reads it. A missing key or a wrong type throws.
class Json {
 public:
  static Json parse(const std::string& text);

  const Json& operator[](const std::string& key) const;
  const Json& operator[](size_t index) const { return items().at(index); }
  bool has(const std::string& key) const;

  bool is_null() const { return kind_ == Kind::kNull; }
  bool flag() const { return expect(Kind::kFlag).number_ != 0; }
  double number() const { return expect(Kind::kNumber).number_; }
  int64_t integer() const { return static_cast<int64_t>(number()); }
  const std::string& text() const { return expect(Kind::kText).text_; }
  const std::vector<Json>& items() const { return expect(Kind::kArray).items_; }

  // The first item of this array whose `key` is the string `value`; find() gives null for none.
  const Json* find(const std::string& key, const std::string& value) const;
  const Json& where(const std::string& key, const std::string& value) const;

 private:
  enum class Kind { kNull, kFlag, kNumber, kText, kArray, kObject };

  template <typename Parsed>
  static Json from(const Parsed& parsed);
  const Json& expect(Kind kind) const;

  Kind kind_ = Kind::kNull;
  double number_ = 0;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> items_;
};

}  // namespace biopsy::test
