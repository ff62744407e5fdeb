# Read by cpack. Its own search for libraries would take in the LLDB plugin, and so make all of LLVM
# a dependency. That plugin needs nothing but the executable's libraries and the LLDB that loads it.
set(folder ${CPACK_BIOPSY_BUILD}/packaging)
file(WRITE ${folder}/debian/control "")
execute_process(
  COMMAND dpkg-shlibdeps -O ../biopsy ../libbiopsy-gdb.so
  WORKING_DIRECTORY ${folder}
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE complaints)
if(NOT found MATCHES "^shlibs:Depends=")
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${complaints}")
endif()
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")

# Debian's zsh searches site-functions only under /usr/local.
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
