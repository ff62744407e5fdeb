// Embeds the agent, which is built from main.cpp.

  .section .rodata
  .globl biopsy_agent_start, biopsy_agent_end
  .hidden biopsy_agent_start, biopsy_agent_end
biopsy_agent_start:
#ifdef BIOPSY_AGENT_FILE
  .incbin BIOPSY_AGENT_FILE
#endif
biopsy_agent_end:

  .section .note.GNU-stack, "", %progbits
