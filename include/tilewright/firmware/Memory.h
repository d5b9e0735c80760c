#pragma once

// Memory access on the RISC-V cores, whose loads and stores reorder and whose `fence` does nothing
// (TensixTile/BabyRISCV/MemoryOrdering.md). Only whole words are safe: a narrower load can overtake a store.

#include <stdint.h>

namespace tilewright::firmware {

inline volatile uint32_t &wordAt(uint32_t address) { return *reinterpret_cast<volatile uint32_t *>(address); }
inline uint32_t addressOf(const volatile void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// Holds back everything that follows until the load of `value` has been answered.
inline uint32_t await(uint32_t value) {
  asm volatile("and zero, zero, %0" : : "r"(value) : "memory");
  return value;
}

/// Returns once this store, and all earlier ones to the same region, have taken effect.
inline void storeAndWait(volatile uint32_t &word, uint32_t value) {
  word = value;
  await(word);
}

} // namespace tilewright::firmware
