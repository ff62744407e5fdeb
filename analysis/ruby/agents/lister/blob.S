// Embeds the lister of a heap, which is built from main.cpp.

  .section .rodata
  .globl biopsy_lister_start, biopsy_lister_end
  .hidden biopsy_lister_start, biopsy_lister_end
biopsy_lister_start:
#ifdef BIOPSY_AGENT_FILE
  .incbin BIOPSY_AGENT_FILE
#endif
biopsy_lister_end:

  .section .note.GNU-stack, "", %progbits
