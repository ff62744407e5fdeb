# biopsy_precompile(TARGET) shares one precompiled set of standard headers, which saves a third of
# a build. The lint goes without, so it is what proves each file's own includes.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
  add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(precompiled PRIVATE fmt::fmt)
  set(headers algorithm array chrono fmt/core.h functional map memory mutex optional ostream set span
              stdexcept string thread unordered_map variant vector)
  # What ccache hashes in place of the compiled headers, whose bytes differ with every checkout.
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/precompiled.dir/cmake_pch.hxx.gch.sum
       CONTENT "${headers} ${fmt_VERSION}")
  list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  target_precompile_headers(precompiled PRIVATE ${headers})
endif()

function(biopsy_precompile target)
  if(TARGET precompiled)
    # An executable would be -fPIE, and the headers serve only what is compiled just as they were.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC $<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>)
    target_precompile_headers(${target} REUSE_FROM precompiled)
  endif()
endfunction()
