#include "ruby/heap/listing/list_copy.h"

namespace biopsy::ruby {

std::string_view lister_code() {
  throw Error("code can be run in a Ruby only on x86-64.");
}

}  // namespace biopsy::ruby
