#include "ruby/injection/script_job.h"

extern "C" const char biopsy_job_start[], biopsy_job_end[];

namespace biopsy::ruby {

std::string_view job_code() {
  return {biopsy_job_start, biopsy_job_end};
}

}  // namespace biopsy::ruby
