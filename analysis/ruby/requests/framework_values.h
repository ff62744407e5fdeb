#pragma once

#include "frameworks/values.h"
#include "ruby/values/locals.h"
#include "ruby/values/printer.h"

namespace biopsy::ruby {

// Ruby's values, for what knows its frameworks. `memory` should be a cache.
class FrameworkValues final : public frameworks::Values {
 public:
  using Call = frameworks::Call;

  FrameworkValues(const Memory& memory, const Interpreter& ruby, const VmRoots& roots)
      : reader_(memory, ruby, roots) {}

  // After a collection, which may have freed or moved anything.
  void forget_addresses() { locals_.forget_code(); }

  Address local(const Call& call, std::string_view name) override;
  std::pair<std::string, Address> first_parameter(const Call& call) override;
  Address field(Address object, std::string_view name) override;
  Address constant(Address module, std::string_view name) override;
  Address fiber_local(Address locals, Address key) override;
  std::vector<Address> items(Address list) override;
  std::vector<std::pair<Address, Address>> entries(Address map) override;
  Address entry(Address map, std::string_view key) override;
  uint64_t length(Address collection) override;
  std::string text(Address string) override;
  std::optional<double> number(Address value) override;
  std::optional<int> descriptor(Address io) override;
  std::string class_name(Address value) override;
  std::string inspect(Address value) override;
  std::string name_of(Address object, Address block) override;

 private:
  Address without_nil(std::optional<Address> value) const;
  bool is(Address value, ValueType type) const { return objects_.type_of(value) == type; }

  ValueReader reader_;
  const Objects& objects_ = reader_.objects();
  Locals locals_{reader_};
};

}  // namespace biopsy::ruby
