// Embeds the agent, which is built from main.cpp.

  .section .rodata
  .globl biopsy_native_agent_start, biopsy_native_agent_end
  .hidden biopsy_native_agent_start, biopsy_native_agent_end
biopsy_native_agent_start:
#ifdef BIOPSY_AGENT_FILE
  .incbin BIOPSY_AGENT_FILE
#endif
biopsy_native_agent_end:

  .section .note.GNU-stack, "", %progbits
