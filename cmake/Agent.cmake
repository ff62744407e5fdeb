# biopsy_agent(NAME FOLDER ENTRY HOST) builds FOLDER/main.cpp into bare code that starts with the
# function ENTRY, for FOLDER/blob.S of the target HOST to embed.
#
# An agent runs in the target, so it takes none of the project's flags, sanitizers least of all.
function(biopsy_agent name folder entry host)
  if(BIOPSY_ARCHITECTURE STREQUAL "other")
    return()
  endif()
  set(script ${PROJECT_SOURCE_DIR}/cmake/agent.ld)
  set(options -O2 -Wall -Wextra -fno-sanitize=all -fno-lto -fno-exceptions -fno-builtin
              -fno-stack-protector -fno-asynchronous-unwind-tables -fcf-protection=none
              -mgeneral-regs-only)
  if(BIOPSY_ARCHITECTURE STREQUAL "aarch64")
    # Only the tiny model runs at an address that is not a page's start.
    list(APPEND options -mcmodel=tiny -mno-outline-atomics -mbranch-protection=none -fsigned-char)
  endif()
  add_executable(${name} ${folder}/main.cpp)
  set_target_properties(${name} PROPERTIES
    COMPILE_OPTIONS "${options}"
    LINK_OPTIONS "-nostdlib;-static;-fno-sanitize=all;-fuse-ld=bfd;LINKER:--build-id=none,-e,${entry},-T,${script}"
    LINK_DEPENDS ${script}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(TARGET ${name} POST_BUILD
                     COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:${name}>)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/analysis)
  add_dependencies(${host} ${name})
  set_source_files_properties(${folder}/blob.S PROPERTIES
    COMPILE_DEFINITIONS BIOPSY_AGENT_FILE="${CMAKE_CURRENT_BINARY_DIR}/${name}"
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()
