# Run by cpack on the installed tree.
set(SYSROOT ${CPACK_BIOPSY_SYSROOT})
include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

# Debian's zsh searches site-functions only under /usr/local.
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)

list_libraries(${CPACK_BIOPSY_BUILD}/biopsy)
list(FILTER libraries INCLUDE REGEX "/${CPACK_BIOPSY_HELD}")
file(MAKE_DIRECTORY ${usr}/lib/biopsy/lib)
foreach(file IN LISTS libraries)
  cmake_path(GET file FILENAME name)
  file(COPY_FILE ${file} ${usr}/lib/biopsy/lib/${name})
endforeach()

set(CMAKE_LIBRARY_ARCHITECTURE ${CPACK_BIOPSY_ARCHITECTURE})
write_licences(${usr}/lib/biopsy/licences.txt ${libraries})
file(COPY_FILE ${usr}/lib/biopsy/licences.txt ${usr}/share/doc/biopsy/copyright)
