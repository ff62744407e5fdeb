find_package(doctest REQUIRED)
find_package(nlohmann_json REQUIRED)

biopsy_layer(support USES base LIBRARIES nlohmann_json::nlohmann_json)
target_link_libraries(biopsy_support PUBLIC doctest::doctest)
# Tests read this at run time, so that no object file depends on the checkout.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/source-folder CONTENT ${PROJECT_SOURCE_DIR})

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC biopsy_support)

add_executable(confine programs/confine.c)
add_dependencies(biopsy_support confine)

# They are loaded into other programs, so they take none of our flags.
foreach(name IN ITEMS canary io_worker refuse_vector_writes slow_guardian)
  add_library(${name} MODULE programs/${name}.c)
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET default COMPILE_OPTIONS -O2 LINK_OPTIONS "")
  add_dependencies(biopsy_support ${name})
endforeach()

foreach(name IN ITEMS native_work crashes)
  add_library(${name} MODULE programs/${name}.c)
  set_target_properties(${name} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET default COMPILE_OPTIONS "-O1;-g;-fno-builtin" LINK_OPTIONS "")
  add_dependencies(biopsy_support ${name})
endforeach()

if(BIOPSY_SANITIZE)
  add_library(sanitizer_first MODULE programs/sanitizer_first.c)
  target_compile_options(sanitizer_first PRIVATE -fno-sanitize=all)
  target_link_options(sanitizer_first PRIVATE LINKER:-z,initfirst)
  add_dependencies(biopsy_support sanitizer_first)
endif()

if(TARGET biopsy-lldb)
  set(lldb_plugin biopsy-lldb)
endif()

# What parses input or reads a target's memory is labelled `reader`, and CI runs it sanitized too.
# The slower of those are labelled `reader_long`, and left to .ci/full.
# The others spend their time in other programs, or need a biopsy that keeps up.
string(JOIN "|" readers "analysis/(base|target|heap|fibers|frameworks|profile|report|commands|runtime)/"
       "analysis/crystal/[a-z_]*$" "analysis/crystal/(profiler/parked|tracing/replay)"
       "analysis/ruby/(fibers|heap|values)/" "attach/[a-z_]*$" "attach/budgets/headroom"
       "analysis/malloc/census")
string(JOIN "|" too_slow "heap/(growth|dominator_tree|retained_outline)" consumers real_traces
       "crystal/(switching|verdicts|options)" "attach/(doctor|guards|disturbance)")
string(JOIN "|" long "crystal/(waits|inspect|census|still_heap|catalog|core)" "ruby/fibers/(stacks|waits)"
       live_dump heap/contents "heap/(rails_)?listing" heap/names dump_format/crystal queries/objects)
# These repeat what other tests check on more scenes or builds. They too are left to .ci/full.
string(JOIN "|" variations heap/rails_listing builds/layouts verdicts/leak_scenes soak/debugger_kills real_traces
       cpu_time/clocks)

# One executable a folder, such as analysis_heap_tests; one CTest test a file.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
if(NOT TARGET biopsy-standalone)
  list(FILTER tests EXCLUDE REGEX "/install/")  # a sanitized build is not one to ship
endif()
if(NOT BIOPSY_ARCHITECTURE STREQUAL "aarch64")
  list(FILTER tests EXCLUDE REGEX "/aarch64/")
endif()
foreach(file IN LISTS tests)
  cmake_path(GET file PARENT_PATH folder)
  string(REPLACE "/" "_" program ${folder}_tests)
  if(NOT TARGET ${program})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(${program} ${sources})
    biopsy_precompile(${program})
    target_link_libraries(${program} PRIVATE test_main biopsy_attach biopsy_ruby biopsy_crystal)
    add_dependencies(${program} biopsy biopsy-gdb ${lldb_plugin})
  endif()
  string(REPLACE "_test.cpp" "" name ${file})
  add_test(NAME ${name} COMMAND ${program} --source-file=*/tests/${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
  # Their bounds are derived from independent samples, which takes a processor for each side.
  if(name MATCHES "/cpu_time/|/profiler/sampl|/requests/rails")
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON LABELS statistical)
  elseif(name MATCHES "^(${readers})" AND NOT name MATCHES "${too_slow}")
    set_tests_properties(${name} PROPERTIES LABELS reader)
    if(name MATCHES "${long}")
      set_tests_properties(${name} PROPERTIES LABELS reader_long)
    endif()
  endif()
  if(name MATCHES "${variations}")
    set_property(TEST ${name} APPEND PROPERTY LABELS variations)
  endif()
endforeach()
add_executable(toy analysis/runtime/program/main.cpp)
set_target_properties(toy PROPERTIES COMPILE_OPTIONS -O2 LINK_OPTIONS "")
add_dependencies(analysis_runtime_tests toy)
target_link_libraries(analysis_runtime_tests PRIVATE PkgConfig::libedit)
if(TARGET end_to_end_install_tests)
  add_dependencies(end_to_end_install_tests biopsy-manual biopsy-standalone)
endif()
