set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # These misfire on std::string. Its header silences the last three, but a precompiled one forgets.
  add_compile_options(-Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
endif()
if(BIOPSY_WERROR)
  add_compile_options(-Werror)
endif()

if(BIOPSY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

if(BIOPSY_FUZZERS)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link -Qunused-arguments)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT BIOPSY_FUZZERS)
  # The last three let it keep what was compiled with precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 CCACHE_PCH_EXTSUM=1 ${CCACHE})
endif()

# On any other processor, only files and cores can be read.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  set(architecture ${CMAKE_SYSTEM_PROCESSOR})
else()
  set(architecture other)
endif()
set(BIOPSY_ARCHITECTURE ${architecture} CACHE STRING "x86_64, aarch64, or other for file commands alone")
string(REPLACE other x86_64 BIOPSY_ARCH_FOLDER ${BIOPSY_ARCHITECTURE})
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fsigned-char -Wno-psabi)
endif()
