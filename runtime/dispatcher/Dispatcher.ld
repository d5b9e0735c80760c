/* Customer code of an Ethernet tile lies between the entry point and the vendor's queues. */
MEMORY { code : ORIGIN = 0x9040, LENGTH = 0x11000 - 0x9040 }
SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text*) *(.rodata* .srodata* .data* .sdata* .bss* .sbss*) } > code
  /DISCARD/ : { *(.eh_frame*) }
}
