#include "support/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace biopsy::test {

template <typename Parsed>
Json Json::from(const Parsed& parsed) {
  Json json;
  if (parsed.is_boolean()) {
    json.kind_ = Kind::kFlag;
    json.number_ = parsed.template get<bool>() ? 1 : 0;
  } else if (parsed.is_number()) {
    json.kind_ = Kind::kNumber;
    json.number_ = parsed.template get<double>();
  } else if (parsed.is_string()) {
    json.kind_ = Kind::kText;
    json.text_ = parsed.template get<std::string>();
  } else if (parsed.is_structured()) {
    json.kind_ = parsed.is_array() ? Kind::kArray : Kind::kObject;
    for (auto item = parsed.begin(); item != parsed.end(); ++item) {
      if (parsed.is_object()) json.keys_.push_back(item.key());
      json.items_.push_back(from(*item));
    }
  }
  return json;
}

Json Json::parse(const std::string& text) {
  try {
    return from(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(std::string(error.what()) + " in: " + text.substr(0, 2000));
  }
}

const Json& Json::expect(Kind kind) const {
  if (kind_ != kind) throw std::runtime_error("a JSON value has another type than expected");
  return *this;
}

bool Json::has(const std::string& key) const {
  return std::find(keys_.begin(), keys_.end(), key) != keys_.end();
}

const Json& Json::operator[](const std::string& key) const {
  if (!has(key)) throw std::runtime_error("no JSON key \"" + key + "\"");
  return items_[std::find(keys_.begin(), keys_.end(), key) - keys_.begin()];
}

const Json* Json::find(const std::string& key, const std::string& value) const {
  for (const Json& item : items()) {
    if (!item[key].is_null() && item[key].text() == value) return &item;
  }
  return nullptr;
}

const Json& Json::where(const std::string& key, const std::string& value) const {
  if (const Json* item = find(key, value)) return *item;
  throw std::runtime_error("no JSON item whose \"" + key + "\" is \"" + value + "\"");
}

}  // namespace biopsy::test
