# biopsy_layer(NAME [USES layer...] [LIBRARIES library...]) builds the folder NAME as biopsy_NAME.
#
# A layer's headers are reachable only through a link that its own target publishes, so including
# a layer that is not in USES, or in theirs, fails to compile. What a layer HIDES it may include,
# but its users may not. A core may be of any processor, so all folders in its arch/ are built,
# unless it has OWN_ARCH_ONLY.
function(biopsy_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer OWN_ARCH_ONLY "FOLDER" "USES;HIDES;LIBRARIES")
  if(NOT layer_FOLDER)
    set(layer_FOLDER ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_FOLDER}/*.cpp ${layer_FOLDER}/*.S)
  if(layer_OWN_ARCH_ONLY)
    set(foreign ${sources})
    list(FILTER foreign INCLUDE REGEX "/${name}/arch/[^/]+/")
    list(FILTER foreign EXCLUDE REGEX "/${name}/arch/${BIOPSY_ARCH_FOLDER}/")
    list(REMOVE_ITEM sources ${foreign})
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  set(headers ${PROJECT_BINARY_DIR}/include/biopsy_${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${layer_FOLDER} ${headers}/${name} SYMBOLIC)

  list(TRANSFORM layer_USES PREPEND biopsy_)
  list(TRANSFORM layer_HIDES PREPEND biopsy_)
  if(NOT sources)
    add_library(biopsy_${name} INTERFACE)
    target_include_directories(biopsy_${name} INTERFACE ${headers})
    target_link_libraries(biopsy_${name} INTERFACE ${layer_USES})
    return()
  endif()
  add_library(biopsy_${name} STATIC ${sources})
  biopsy_precompile(biopsy_${name})
  target_include_directories(biopsy_${name} PUBLIC ${headers})
  target_link_libraries(biopsy_${name} PUBLIC fmt::fmt ${layer_USES}
                        PRIVATE ${layer_HIDES} ${layer_LIBRARIES})
endfunction()
