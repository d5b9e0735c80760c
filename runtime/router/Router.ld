/* Customer code of an Ethernet tile starts at the entry point. Buffers follow. */
MEMORY { code : ORIGIN = 0x9040, LENGTH = 0xCF00 - 0x9040 }
SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text*) *(.rodata* .srodata* .data* .sdata* .bss* .sbss*) } > code
  /DISCARD/ : { *(.eh_frame*) }
}
