# biopsy_layer(NAME [USES layer...] [LIBRARIES library...]) builds the folder NAME as biopsy_NAME.
#
# A layer's headers are reachable only through a link that its own target publishes, so including
# a layer that is not in USES fails to compile. Sources in a subfolder named after an architecture
# are built for that architecture alone.
function(biopsy_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "FOLDER" "USES;LIBRARIES")
  if(NOT layer_FOLDER)
    set(layer_FOLDER ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_FOLDER}/*.cpp ${layer_FOLDER}/*.S)
  if(BIOPSY_ARCHITECTURE STREQUAL "x86_64")
    list(FILTER sources EXCLUDE REGEX "/other/[^/]*$")
  else()
    list(FILTER sources EXCLUDE REGEX "/x86_64/[^/]*$")
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  set(headers ${PROJECT_BINARY_DIR}/include/biopsy_${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${layer_FOLDER} ${headers}/${name} SYMBOLIC)

  list(TRANSFORM layer_USES PREPEND biopsy_)
  add_library(biopsy_${name} STATIC ${sources})
  biopsy_precompile(biopsy_${name})
  target_include_directories(biopsy_${name} PUBLIC ${headers})
  target_link_libraries(biopsy_${name} PUBLIC fmt::fmt ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()
