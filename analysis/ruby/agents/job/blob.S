// Embeds the code that runs a job, which is built from main.cpp.

  .section .rodata
  .globl biopsy_job_start, biopsy_job_end
  .hidden biopsy_job_start, biopsy_job_end
biopsy_job_start:
#ifdef BIOPSY_AGENT_FILE
  .incbin BIOPSY_AGENT_FILE
#endif
biopsy_job_end:

  .section .note.GNU-stack, "", %progbits
