# For scripts that gather what an executable loads. A cross build sets SYSROOT.
set(dpkg_query dpkg-query --admindir=${SYSROOT}/var/lib/dpkg)

# Sets `loader` and `libraries`. Those stay in the loader's own order, in which libgcc's unwinder
# comes before libunwind's.
function(list_libraries executable)
  set(lister ldd)
  if(SYSROOT)
    set(folder ${SYSROOT}/usr/lib/aarch64-linux-gnu)
    set(lister qemu-aarch64 ${folder}/ld-linux-aarch64.so.1 --library-path ${folder} --list)
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=LD_PRELOAD ${lister} ${executable}
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "\t/[^ ]+ => " "\t" listing "${listing}")  # the loader, under another path
  string(REGEX MATCHALL "=> [^\n]+ \\(" libraries "${listing}")
  list(TRANSFORM libraries REPLACE "^=> (.+) \\($" "\\1")
  if(listing MATCHES "not found")
    message(FATAL_ERROR "Cannot tell what ${executable} loads:\n${listing}")
  endif()
  string(REGEX MATCH "\t(/[^ ]+) \\(" loader "${listing}")
  set(loader ${CMAKE_MATCH_1} PARENT_SCOPE)
  set(libraries ${libraries} PARENT_SCOPE)
endfunction()

# The copyright files of the Debian packages behind the other arguments and behind the headers that
# are compiled in, and the whole text of each licence that those only name.
function(write_licences destination)
  set(packages libcli11-dev libprotozero-dev)
  foreach(file IN LISTS ARGN)
    file(REAL_PATH ${file} file)
    cmake_path(GET file FILENAME name)
    execute_process(COMMAND ${dpkg_query} -S "*/${CMAKE_LIBRARY_ARCHITECTURE}/${name}"
                    OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCH "^[^:]+" owner "${owner}")
    list(APPEND packages ${owner})
  endforeach()
  list(REMOVE_DUPLICATES packages)

  file(WRITE ${destination} "biopsy holds these libraries, unchanged from Debian's packages.\n"
                            "`apt-get source PACKAGE=VERSION` gets the source of each.\n")
  set(named "")
  foreach(package IN LISTS packages)
    execute_process(COMMAND ${dpkg_query} -W -f "\${Version}" ${package} OUTPUT_VARIABLE version)
    file(READ ${SYSROOT}/usr/share/doc/${package}/copyright terms)
    file(APPEND ${destination} "\n==== ${package} ${version}\n\n${terms}")
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" found "${terms}")
    list(APPEND named ${found})
  endforeach()
  list(REMOVE_DUPLICATES named)
  foreach(file IN LISTS named)
    if(EXISTS ${file})
      file(READ ${file} terms)
      file(APPEND ${destination} "\n==== ${file}\n\n${terms}")
    endif()
  endforeach()
endfunction()
