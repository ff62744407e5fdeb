# The executable writes its own manual and completions, so they cannot fall behind the table.
function(biopsy_print file destination)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${destination}/${file})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${destination})
  add_custom_command(OUTPUT ${path} COMMAND biopsy ${ARGN} > ${path} DEPENDS biopsy VERBATIM)
  target_sources(biopsy-manual PRIVATE ${path})
  install(FILES ${path} DESTINATION ${destination})
endfunction()

add_custom_target(biopsy-manual ALL)
biopsy_print(biopsy.1 share/man/man1 manual)
biopsy_print(biopsy share/bash-completion/completions completion bash)
biopsy_print(_biopsy share/zsh/site-functions completion zsh)

# One folder holds all that has to find each other, as in the build, so a prefix can be moved.
install(TARGETS biopsy biopsy-gdb DESTINATION lib/biopsy)
install(FILES ${PROJECT_BINARY_DIR}/biopsy-gdb.py ${PROJECT_BINARY_DIR}/biopsy_gdb_fiber.py
              ${PROJECT_BINARY_DIR}/biopsy_gdb_host.py ${PROJECT_BINARY_DIR}/biopsy_registers.py
        DESTINATION lib/biopsy)
if(TARGET biopsy-lldb)
  install(TARGETS biopsy-lldb DESTINATION lib/biopsy)
  install(FILES ${PROJECT_BINARY_DIR}/biopsy_lldb_fiber.py DESTINATION lib/biopsy)
endif()
file(CREATE_LINK ../lib/biopsy/biopsy ${CMAKE_CURRENT_BINARY_DIR}/link SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/link DESTINATION bin RENAME biopsy)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/biopsy)
install(DIRECTORY ../docs DESTINATION share/doc/biopsy)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The biopsy maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "inspect a running Ruby or Crystal process")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Shows what holds the memory of a process, which fibers are stuck and where
the time goes, from the shell, gdb or LLDB. Nothing is loaded beforehand.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, lldb-19")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_BIOPSY_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/Debian.cmake)
include(CPack)

if(BIOPSY_ARCHITECTURE STREQUAL "x86_64" AND NOT BIOPSY_SANITIZE)
  add_subdirectory(launcher)
endif()
