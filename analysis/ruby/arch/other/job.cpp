#include "ruby/injection/script_job.h"

namespace biopsy::ruby {

std::string_view job_code() {
  throw Error("code can be run in a Ruby only on x86-64.");
}

}  // namespace biopsy::ruby
