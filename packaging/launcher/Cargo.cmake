# Writes cargo.S, the files that the launcher carries. One table has the loader, EXECUTABLE and its
# libraries; the other has the licences, and the gdb plugin with its libraries.
include(${CMAKE_CURRENT_LIST_DIR}/../Libraries.cmake)

function(carry table file name)
  file(REAL_PATH ${file} file)
  string(MD5 label ${file})
  if(NOT bytes MATCHES ${label})
    string(APPEND bytes "  .balign 16\nstart${label}: .incbin \"${file}\"\nend${label}:\n")
  endif()
  set(bytes "${bytes}${table}${label}: .asciz \"${name}\"\n" PARENT_SCOPE)
  set(${table} "${${table}}  .quad ${table}${label}, start${label}, end${label} - start${label}\n"
      PARENT_SCOPE)
endfunction()

list_libraries(${EXECUTABLE})
write_licences(licences.txt ${libraries})
foreach(file IN LISTS loader EXECUTABLE libraries TIDY_UP)
  cmake_path(GET file FILENAME name)
  carry(cargo ${file} ${name})
endforeach()

foreach(file IN LISTS GDB_FILES ITEMS licences.txt)
  cmake_path(GET file FILENAME name)
  carry(extras ${file} ${name})
endforeach()
# gdb has its own C library, which has to match its loader.
list(GET GDB_FILES 0 plugin)
list_libraries(${plugin})
list(FILTER libraries EXCLUDE REGEX "/lib[cm]\\.so")
foreach(file IN LISTS libraries)
  cmake_path(GET file FILENAME name)
  carry(extras ${file} lib/${name})
endforeach()

file(WRITE cargo.S "  .section .rodata\n${bytes}
  .data
  .balign 8
  .globl biopsy_cargo, biopsy_extras
biopsy_cargo:\n${cargo}  .quad 0, 0, 0
biopsy_extras:\n${extras}  .quad 0, 0, 0
  .section .note.GNU-stack, \"\", @progbits\n")
