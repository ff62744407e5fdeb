# Built only by the preset `fuzz`, which instruments every layer for libFuzzer.
function(biopsy_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "USES;SOURCES")
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp ${fuzzer_SOURCES})
  biopsy_precompile(${name})
  target_link_libraries(${name} PRIVATE ${fuzzer_USES})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

biopsy_fuzzer(dump_reader USES biopsy_heap)
biopsy_fuzzer(profile_reader USES biopsy_profile)
biopsy_fuzzer(trace_reader USES biopsy_crystal)

# The rest of that layer would bring every command and report with it.
set(attach ${PROJECT_SOURCE_DIR}/attach)
biopsy_fuzzer(core_reader USES biopsy_registry PkgConfig::elfutils
              SOURCES ${attach}/targets/core_file.cpp ${attach}/targets/core_target.cpp
                      ${attach}/procfs/regular_file.cpp ${attach}/procfs/proc.cpp)
target_include_directories(core_reader PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/analysis)
target_link_options(core_reader PRIVATE LINKER:--wrap=pread)
