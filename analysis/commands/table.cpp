#include "commands/table.h"

namespace biopsy {

const std::vector<Command>& command_table() {
  static const std::vector<Command> table{
      // heap
      heap_dump_command(),
      heap_summary_command(),
      heap_types_command(),
      heap_find_command(),
      heap_path_command(),
      heap_inspect_command(),
      heap_explore_command(),
      heap_graph_command(),
      heap_generations_command(),
      heap_diff_command(),
      heap_track_command(),
      heap_leaks_command(),
      heap_malloc_command(),
      heap_trim_command(),

      // fibers
      fibers_command(),
      fibers_select_command(),
      requests_command(),

      // tracing
      tracing_on_command(),
      tracing_off_command(),
      tracing_status_command(),
      tracing_record_command(),
      tracing_report_command(),

      // profiles
      profile_command(),
      profile_report_command(),
      profile_diff_command(),

      report_command(),
      watch_command(),
      doctor_command(),
  };
  return table;
}

}  // namespace biopsy
