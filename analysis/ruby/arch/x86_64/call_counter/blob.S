// Embeds the agent, which is built from main.cpp.

  .section .rodata
  .globl biopsy_exact_start, biopsy_exact_end
  .hidden biopsy_exact_start, biopsy_exact_end
biopsy_exact_start:
  .incbin BIOPSY_AGENT_FILE
biopsy_exact_end:

  .section .note.GNU-stack, "", %progbits
