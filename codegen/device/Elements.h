#pragma once

// The reader's work on single elements.

#include "codegen/device/Reader.h"

namespace tilewright::device {

/// Names a line of the fetch cache: a tensor, and a line's worth of its bytes.
struct FetchTag {
  uint32_t tensor;
  uint32_t line;
};
static_assert(kFetchLines * sizeof(FetchTag) <= kFetchTagsBytes);

inline volatile FetchTag &fetchTag(uint32_t index) {
  return reinterpret_cast<volatile FetchTag *>(kMoverStackTop)[index];
}

ROUTINE void emptyFetchCache() {
#pragma unroll 8
  for (uint32_t index = 0; index < kFetchLines; ++index)
    fetchTag(index).line = ~0U;
}

ROUTINE void fetchLine(uint32_t index, uint32_t base, uint32_t line, uint32_t bytesPerTile, Space space) {
  uint32_t linesPerTile = bytesPerTile / kFetchLineBytes;
  NocAddress from = locate(space, bytesPerTile, base + line % linesPerTile * kFetchLineBytes, line / linesPerTile);
  startRead(kFetchLinesAddress + index * kFetchLineBytes, from, kFetchLineBytes);
  awaitReads();
}

INLINE_ROUTINE uint32_t fetch(uint32_t base, uint32_t tile, uint32_t element, Format format, Space space) {
  uint32_t offset = element * elementBytes(format);
  // A base is a multiple of 32, which leaves its low bits free.
  uint32_t tensor = base + 2 * static_cast<uint32_t>(format) + static_cast<uint32_t>(space);
  uint32_t line = tile * (tileBytes(format) / kFetchLineBytes) + offset / kFetchLineBytes;
  // Multiplying by the golden ratio spreads lines that lie a power of two apart.
  uint32_t index = (tensor + line) * 0x9E3779B9 / (~0U / kFetchLines + 1);
  volatile FetchTag &tag = fetchTag(index);
  if (tag.line != line || tag.tensor != tensor) [[unlikely]] {
    tag.tensor = tensor;
    tag.line = line;
    fetchLine(index, base, line, tileBytes(format), space);
  }
  uint32_t word = wordAt(kFetchLinesAddress + index * kFetchLineBytes + (offset % kFetchLineBytes & ~3U));
  return isWide(format) ? word : word >> element % 2 * 16 & 0xFFFF;
}

ROUTINE void fillWords(uint32_t local, uint32_t word, int32_t words) {
  for (; words > 0; --words, local += 4)
    wordAt(local) = word;
}

/// The NoC fills rows much faster than stores do.
ROUTINE void repeatFace(uint32_t local, uint32_t face, uint32_t bytes) {
#pragma nounroll
  for (uint32_t done = 0; done < bytes; done += sizeof(Shared::zeros))
    startRead(local + done, {own().ownTile, face},
              bytes - done < sizeof(Shared::zeros) ? bytes - done : sizeof(Shared::zeros));
}

inline void fillZeros(uint32_t local, uint32_t bytes) { repeatFace(local, addressOf(shared().zeros), bytes); }

ROUTINE void fillFromPattern(uint32_t local, uint32_t word, uint32_t bytes) {
  if (own().patternWord != word) {
    awaitReads();
    own().patternWord = word;
    fillWords(addressOf(shared().pattern), word, kFaceSide * kFaceSide);
    storeAndWait(shared().pattern[0], word);
  }
  repeatFace(local, addressOf(shared().pattern), bytes);
}

INLINE_ROUTINE void fill(uint32_t local, uint32_t word, int32_t words) {
  bool isAligned = (local | 4 * words) % 32 == 0;
  if (words == 1)
    wordAt(local) = word;
  else if (word == 0 && words > 0 && isAligned)
    fillZeros(local, 4 * words);
  else if (words >= int32_t{kFaceSide * kFaceSide} && isAligned)
    fillFromPattern(local, word, 4 * words);
  else
    fillWords(local, word, words);
}

constexpr uint32_t clampToFace(int32_t extent) {
  return extent < 0 ? 0 : extent > int32_t{kFaceSide} ? kFaceSide : extent;
}

inline void clearRowEnd(uint32_t row, uint32_t keptBytes, uint32_t rowBytes) {
  uint32_t address = row + (keptBytes & ~3U);
  if (keptBytes % 4 != 0) {
    wordAt(address) = wordAt(address) & 0xFFFF;
    address += 4;
  }
  for (; address < row + rowBytes; address += 4)
    wordAt(address) = 0;
}

ROUTINE void clearFaces(uint32_t local, int32_t rows, int32_t columns, uint32_t bytesPerElement) {
  awaitReads();
  uint32_t rowBytes = kFaceSide * bytesPerElement;
#pragma nounroll
  for (int32_t face = 0; face < int32_t{kFaces}; ++face, local += kFaceSide * rowBytes) {
    uint32_t keptColumns = clampToFace(columns - face % 2 * int32_t{kFaceSide});
    uint32_t keptRows = keptColumns == 0 ? 0 : clampToFace(rows - face / 2 * int32_t{kFaceSide});
    fillZeros(local + keptRows * rowBytes, (kFaceSide - keptRows) * rowBytes);
    for (uint32_t row = 0; row < keptRows && keptColumns < kFaceSide; ++row)
      clearRowEnd(local + row * rowBytes, keptColumns * bytesPerElement, rowBytes);
  }
}

INLINE_ROUTINE void clearPadding(uint32_t local, int32_t rows, int32_t columns, Format format) {
  constexpr int32_t kTileSide = 2 * kFaceSide;
  if (rows < kTileSide || columns < kTileSide)
    clearFaces(local, rows, columns, elementBytes(format));
}

/// Keeps the first fault, which the worker reports when it has finished: stopping now would leave the others waiting.
ROUTINE void recordFault(uint32_t message, int32_t value) {
  volatile FaultReport &fault = shared().fault;
  if (fault.message != 0)
    return;
  fault.value = value;
  fault.worker = own().worker;
  storeAndWait(fault.message, message + 1);
}

INLINE_ROUTINE uint32_t checkIndex(int32_t index, uint32_t bound, uint32_t message) {
  uint32_t fromStart = index < 0 ? index + bound : index;
  if (fromStart < bound) [[likely]]
    return fromStart;
  recordFault(message, index);
  return 0;
}

} // namespace tilewright::device
