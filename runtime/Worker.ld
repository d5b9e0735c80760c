SECTIONS {
  .text 0 : { KEEP(*(.text.start)) *(.text*) *(.rodata* .srodata*) }
  /DISCARD/ : { *(.eh_frame*) }
}
