# biopsy_embed(TARGET FILE...) lets the target's sources include each text file as a string
# literal: #include "page.js.inc"
function(biopsy_embed target)
  set(folder ${PROJECT_BINARY_DIR}/embedded/${target})
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    file(READ ${file} content)
    file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
