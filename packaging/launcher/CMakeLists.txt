# standalone/biopsy: a static launcher that carries the executable, its libraries and their loader.
add_library(biopsy-tidy-up MODULE EXCLUDE_FROM_ALL tidy_up.cpp)
set_target_properties(biopsy-tidy-up PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
  OUTPUT cargo.S
  COMMAND ${CMAKE_COMMAND} -DEXECUTABLE=$<TARGET_FILE:biopsy>
          "-DGDB_FILES=$<TARGET_FILE:biopsy-gdb>;${gdb_scripts}"
          -DCMAKE_LIBRARY_ARCHITECTURE=${CMAKE_LIBRARY_ARCHITECTURE} -DSYSROOT=${CMAKE_SYSROOT}
          -DTIDY_UP=$<TARGET_FILE:biopsy-tidy-up> -P ${CMAKE_CURRENT_SOURCE_DIR}/Cargo.cmake
  DEPENDS biopsy biopsy-gdb biopsy-tidy-up ${gdb_scripts} Cargo.cmake ../Libraries.cmake
  VERBATIM)

add_executable(biopsy-standalone EXCLUDE_FROM_ALL main.cpp free_memory.cpp
               arch/${BIOPSY_ARCHITECTURE}/enter.S cargo.S)
target_include_directories(biopsy-standalone PRIVATE ${PROJECT_SOURCE_DIR}/attach/cli)
target_link_options(biopsy-standalone PRIVATE -static -s)
set_target_properties(biopsy-standalone PROPERTIES
                      OUTPUT_NAME biopsy RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standalone)
