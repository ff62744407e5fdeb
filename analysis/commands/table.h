#pragma once

#include "commands/command.h"

namespace biopsy {

// The entries of command_table(), each in a file of its name or its job.
Command heap_dump_command();
Command heap_summary_command();
Command heap_types_command();
Command heap_find_command();
Command heap_path_command();
Command heap_inspect_command();
Command heap_explore_command();
Command heap_graph_command();
Command heap_generations_command();
Command heap_diff_command();
Command heap_track_command();
Command heap_leaks_command();
Command heap_malloc_command();
Command heap_trim_command();
Command fibers_command();
Command fibers_select_command();
Command requests_command();
Command tracing_on_command();
Command tracing_off_command();
Command tracing_status_command();
Command tracing_record_command();
Command tracing_report_command();
Command profile_command();
Command profile_report_command();
Command profile_diff_command();
Command report_command();
Command watch_command();
Command doctor_command();

}  // namespace biopsy
