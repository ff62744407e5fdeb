biopsy_layer(attach FOLDER ${CMAKE_CURRENT_SOURCE_DIR} USES commands
             LIBRARIES ${DISASSEMBLER_LIBRARY})

# The agent runs in the target, so it takes none of the project's flags, sanitizers least of all.
if(BIOPSY_ARCHITECTURE STREQUAL "x86_64")
  set(agent_script ${CMAKE_CURRENT_SOURCE_DIR}/agent/x86_64/blob.ld)
  set(agent_options -O2 -Wall -Wextra -fno-sanitize=all -fno-lto -fno-exceptions -fno-builtin
                    -fno-stack-protector -fno-asynchronous-unwind-tables -fcf-protection=none
                    -mgeneral-regs-only)
  add_executable(biopsy-agent agent/x86_64/main.cpp)
  set_target_properties(biopsy-agent PROPERTIES
    COMPILE_OPTIONS "${agent_options}"
    LINK_OPTIONS "-nostdlib;-static;-fno-sanitize=all;-fuse-ld=bfd;LINKER:--build-id=none,-T,${agent_script}"
    LINK_DEPENDS ${agent_script}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(biopsy_attach biopsy-agent)
  set_source_files_properties(agent/x86_64/blob.S PROPERTIES
    COMPILE_DEFINITIONS BIOPSY_AGENT_FILE="${CMAKE_CURRENT_BINARY_DIR}/biopsy-agent"
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/biopsy-agent)
endif()

add_executable(biopsy main.cpp)
# Not a library of the layer, which would bring it into the debuggers.
target_link_libraries(biopsy PRIVATE biopsy_attach PkgConfig::libedit)
