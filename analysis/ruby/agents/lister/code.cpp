#include "ruby/heap/listing/list_copy.h"

extern "C" const char biopsy_lister_start[], biopsy_lister_end[];

namespace biopsy::ruby {

std::string_view lister_code() {
  return {biopsy_lister_start, biopsy_lister_end};
}

}  // namespace biopsy::ruby
