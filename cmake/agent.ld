/* An agent as bare bytes that start with its entry. */
SECTIONS {
  .text 0 : { *(.text.entry) *(.text .text.* .rodata .rodata.*) }
  .data : { *(.data .data.* .bss .bss.* .got) }
  /DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the agent's pages are read-only")
