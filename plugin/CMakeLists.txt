find_path(LLDB_INCLUDE_DIR lldb/API/SBDebugger.h HINTS /usr/lib/llvm-19/include
          NO_CMAKE_FIND_ROOT_PATH)
if(NOT LLDB_INCLUDE_DIR)
  message(STATUS "No LLDB plugin: liblldb-19-dev is not installed")
  return()
endif()

add_library(biopsy-lldb MODULE collector_signals.cpp lldb_debugger.cpp plugin.cpp)
target_include_directories(biopsy-lldb SYSTEM PRIVATE ${LLDB_INCLUDE_DIR})
# Not liblldb: a second one in the debugger would crash it. The SB API is stable, so the plugin
# takes that of whichever LLDB loads it, each function at its first call.
target_link_libraries(biopsy-lldb PRIVATE biopsy_attach)
target_link_options(biopsy-lldb PRIVATE LINKER:-z,lazy)
add_dependencies(biopsy-lldb biopsy)
configure_file(biopsy_lldb_fiber.py ${PROJECT_BINARY_DIR} COPYONLY)
