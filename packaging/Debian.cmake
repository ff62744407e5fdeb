# Read by cpack. Each Debian release has other versions of these libraries, so the package holds its
# own, and depends only on the rest.
set(CPACK_BIOPSY_HELD "lib(fmt|simdjson|[Zz]ydis|[Zz]ycore|utf8proc)")

set(folder ${CPACK_BIOPSY_BUILD}/packaging)
file(WRITE ${folder}/debian/control "")
set(command dpkg-shlibdeps)
if(CPACK_BIOPSY_SYSROOT)
  set(command ${CMAKE_COMMAND} -E env DEB_HOST_ARCH=arm64 ${command}
              --admindir=${CPACK_BIOPSY_SYSROOT}/var/lib/dpkg
              -l${CPACK_BIOPSY_SYSROOT}/usr/lib/aarch64-linux-gnu -l${CPACK_BIOPSY_SYSROOT}/lib/aarch64-linux-gnu)
endif()
execute_process(
  COMMAND ${command} -O ../biopsy ../libbiopsy-gdb.so
  WORKING_DIRECTORY ${folder}
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE complaints)
if(NOT found MATCHES "^shlibs:Depends=")
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${complaints}")
endif()
string(REPLACE "shlibs:Depends=" "" found "${found}")
string(REPLACE ", " ";" found "${found}")
list(FILTER found EXCLUDE REGEX "^${CPACK_BIOPSY_HELD}")
list(JOIN found ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
