# Writes cargo.S, the files that the launcher carries: the loader, EXECUTABLE, then the libraries.
# Those stay in the loader's own order, in which libgcc's unwinder comes before libunwind's.
execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=LD_PRELOAD ldd ${EXECUTABLE}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(listing MATCHES "not found" OR NOT listing MATCHES "\t(/[^ ]+) \\(")
  message(FATAL_ERROR "Cannot tell what ${EXECUTABLE} loads:\n${listing}")
endif()
set(loader ${CMAKE_MATCH_1})
string(REGEX MATCHALL "=> [^\n]+ \\(" libraries "${listing}")
list(TRANSFORM libraries REPLACE "^=> (.+) \\($" "\\1")

set(index 0)
foreach(file IN LISTS loader EXECUTABLE libraries TIDY_UP)
  cmake_path(GET file FILENAME name)
  string(APPEND table "  .quad name${index}, start${index}, end${index} - start${index}\n")
  string(APPEND bytes "name${index}: .asciz \"${name}\"\n  .balign 16\n"
                      "start${index}: .incbin \"${file}\"\nend${index}:\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE cargo.S "  .section .rodata\n${bytes}
  .data
  .balign 8
  .globl biopsy_cargo
biopsy_cargo:\n${table}  .quad 0, 0, 0
  .section .note.GNU-stack, \"\", @progbits\n")
