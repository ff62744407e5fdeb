#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "target/symbols/modules.h"

namespace biopsy::crystal {

struct SourcePlace {
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
};

// What an executable tells of one of its classes. Empty strings and zeros mean "unknown".
struct TypeFacts {
  struct Field {
    enum class Kind : uint8_t {
      kReference,  // holds an object, or nil
      kPointer,    // a Pointer(T), a Slice's or a closure's: what it leads to is a raw buffer
      kMixed,      // a union or anything else that may or may not be an address
      kValue,      // never an address
    };

    uint32_t offset = 0;
    uint32_t bytes = 0;
    Kind kind = Kind::kMixed;
    std::string name;  // "@items", or "@point.@x" inside a struct
    std::string type;  // "Int32"
  };

  std::string name;         // "Hash(String, User)"
  std::string constructor;  // "user.cr:10", its `initialize`; all that inlining may leave of a name
  std::string generic;      // "Array", "Hash" or "Deque", where the rest of the name may be unknown
  SourcePlace made_at;      // a line of the program's that calls its `new`
  std::string written_as;   // "Order", if that line could be read, and says `Order.new`
  uint32_t instance_bytes = 0;  // unknown for String, and for a class that is never allocated
  bool pointer_free = false;    // allocated so; says nothing while the size is unknown
  bool is_certain = false;    // else the code that was seen may only fill a buffer with this number
  std::vector<Field> fields;  // by offset; only where there is debug info
};

// The classes and the globals of a Crystal executable.
class Catalog {
 public:
  // `symbols_file`, unless empty, is the unstripped executable or another build of its source.
  Catalog(const Target& target, const Modules& modules, const std::string& symbols_file,
          Monitor& monitor);

  // Of the id that starts each object. Null if nothing is known of it.
  const TypeFacts* find(uint32_t type_id) const;

  // Its name, or else what is known: "User (type 202)", "Array(?) type 32", "type 202 (user.cr:10)"
  // or "type 7".
  std::string label(uint32_t type_id) const;

  // Whether find() knows every class that can be on the heap, so that any other id is no object.
  bool is_complete() const { return complete_; }

  // The variable that covers an address among the globals: "Logger.@@values", "Config::ALL".
  std::string global_at(Address address) const;

  // Null unless there is one of that name, and it is as large as a reference.
  Address address_of_global(std::string_view name) const;

  bool has_class(std::string_view name) const;

 private:
  struct Global {
    Address start;
    uint64_t bytes = 0;
    std::string name;
  };

  std::unordered_map<uint32_t, TypeFacts> types_;
  std::vector<Global> globals_;  // by address
  bool complete_ = false;
};

}  // namespace biopsy::crystal
