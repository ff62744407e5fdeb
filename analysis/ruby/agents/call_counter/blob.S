// Embeds the agent, which is built from main.cpp.

  .section .rodata
  .globl biopsy_exact_start, biopsy_exact_end
  .hidden biopsy_exact_start, biopsy_exact_end
biopsy_exact_start:
#ifdef BIOPSY_AGENT_FILE
  .incbin BIOPSY_AGENT_FILE
#endif
biopsy_exact_end:

  .section .note.GNU-stack, "", %progbits
