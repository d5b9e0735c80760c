#pragma once

// Every Tensix instruction that the project uses: X(mnemonic, opcode, {field, shift, width}...). Fields run from the
// most significant to the least, as in the syntax lines of the ISA pages.

#define TILEWRIGHT_TENSIX_INSTRUCTIONS(X)                                                                              \
  X(MOP, 0x01, {"template", 23, 1}, {"count", 16, 7}, {"mask", 0, 16})                                                 \
  X(NOP, 0x02, )                                                                                                       \
  X(MOP_CFG, 0x03, {"mask", 0, 16})                                                                                    \
  X(REPLAY, 0x04, {"start", 14, 5}, {"count", 4, 6}, {"execute", 1, 1}, {"record", 0, 1})                              \
  X(MOVD2A, 0x08, {"lowHalf", 23, 1}, {"src", 17, 6}, {"addressMode", 15, 2}, {"mode", 12, 2}, {"dst", 0, 10})         \
  X(MOVD2B, 0x0A, {"lowHalf", 23, 1}, {"src", 17, 6}, {"addressMode", 15, 2}, {"mode", 12, 2}, {"dst", 0, 10})         \
  X(MOVB2A, 0x0B, {"srcA", 17, 6}, {"addressMode", 15, 2}, {"mode", 12, 2}, {"srcB", 0, 6})                            \
  X(ZEROACC, 0x10, {"dst32", 21, 1}, {"mode", 19, 2}, {"addressMode", 15, 2}, {"dst", 0, 10})                          \
  X(ZEROSRC, 0x11, {"minusInfinity", 4, 1}, {"matrixBank", 3, 1}, {"bothBanks", 2, 1}, {"sources", 0, 2})              \
  X(MOVA2D, 0x12, {"lowHalf", 23, 1}, {"src", 17, 6}, {"addressMode", 15, 2}, {"mode", 12, 2}, {"dst", 0, 10})         \
  X(MOVB2D, 0x13, {"lowHalf", 23, 1}, {"src", 17, 6}, {"addressMode", 15, 2}, {"mode", 12, 3}, {"dst", 0, 10})         \
  X(TRNSPSRCB, 0x16, )                                                                                                 \
  X(MVMUL, 0x26, {"release", 22, 2}, {"broadcast", 19, 1}, {"addressMode", 15, 2}, {"dst", 0, 10})                     \
  X(ELWMUL, 0x27, {"release", 22, 2}, {"accumulate", 21, 1}, {"broadcast", 19, 2}, {"addressMode", 15, 2},             \
    {"dst", 0, 10})                                                                                                    \
  X(ELWADD, 0x28, {"release", 22, 2}, {"accumulate", 21, 1}, {"broadcast", 19, 2}, {"addressMode", 15, 2},             \
    {"dst", 0, 10})                                                                                                    \
  X(ELWSUB, 0x30, {"release", 22, 2}, {"accumulate", 21, 1}, {"broadcast", 19, 2}, {"addressMode", 15, 2},             \
    {"dst", 0, 10})                                                                                                    \
  X(GMPOOL, 0x33, {"release", 22, 2}, {"broadcast", 19, 1}, {"addressMode", 15, 2}, {"argmax", 14, 1}, {"dst", 0, 10}) \
  X(GAPOOL, 0x34, {"release", 22, 2}, {"broadcast", 19, 1}, {"addressMode", 15, 2}, {"argmax", 14, 1}, {"dst", 0, 10}) \
  X(GATESRCRST, 0x35, {"srcB", 1, 1}, {"srcA", 0, 1})                                                                  \
  X(CLEARDVALID, 0x36, {"release", 22, 2}, {"reset", 0, 2})                                                            \
  X(SETRWC, 0x37, {"release", 22, 2}, {"fromMark", 18, 4}, {"dst", 14, 4}, {"srcB", 10, 4}, {"srcA", 6, 4},            \
    {"mask", 0, 4})                                                                                                    \
  X(INCRWC, 0x38, {"fromMark", 18, 3}, {"dst", 14, 4}, {"srcB", 10, 4}, {"srcA", 6, 4})                                \
  X(PACR, 0x41, {"addressMode", 15, 2}, {"zeros", 12, 1}, {"packers", 8, 4}, {"overrideThread", 7, 1},                 \
    {"concat", 4, 1}, {"flush", 1, 1}, {"last", 0, 1})                                                                 \
  X(UNPACR, 0x42, {"unpacker", 23, 1}, {"y1", 21, 2}, {"z1", 19, 2}, {"y0", 17, 2}, {"z0", 15, 2},                     \
    {"nextContext", 13, 1}, {"context", 10, 3}, {"counterThread", 8, 2}, {"useContext", 7, 1}, {"handOver", 6, 1},     \
    {"broadcast", 5, 1}, {"zeros", 4, 1}, {"countContexts", 3, 1}, {"rowSearch", 2, 1}, {"flushCache", 1, 1},          \
    {"last", 0, 1})                                                                                                    \
  X(UNPACR_NOP, 0x43, {"unpacker", 23, 1}, {"mode", 0, 5})                                                             \
  X(SETDMAREG, 0x45, {"value", 8, 16}, {"special", 7, 1}, {"half", 0, 7})                                              \
  X(REG2FLOP, 0x48, {"size", 22, 2}, {"target", 20, 2}, {"byte", 18, 2}, {"context", 16, 2}, {"flop", 6, 7},           \
    {"register", 0, 6})                                                                                                \
  X(SETADC, 0x50, {"units", 21, 3}, {"channel", 20, 1}, {"dimension", 18, 2}, {"value", 0, 18})                        \
  X(SETADCXY, 0x51, {"units", 21, 3}, {"y1", 15, 3}, {"x1", 12, 3}, {"y0", 9, 3}, {"x0", 6, 3}, {"mask", 0, 4})        \
  X(INCADCXY, 0x52, {"units", 21, 3}, {"y1", 15, 3}, {"x1", 12, 3}, {"y0", 9, 3}, {"x0", 6, 3})                        \
  X(ADDRCRXY, 0x53, {"units", 21, 3}, {"y1", 15, 3}, {"x1", 12, 3}, {"y0", 9, 3}, {"x0", 6, 3}, {"mask", 0, 4})        \
  X(SETADCZW, 0x54, {"units", 21, 3}, {"w1", 15, 3}, {"z1", 12, 3}, {"w0", 9, 3}, {"z0", 6, 3}, {"mask", 0, 4})        \
  X(INCADCZW, 0x55, {"units", 21, 3}, {"w1", 15, 3}, {"z1", 12, 3}, {"w0", 9, 3}, {"z0", 6, 3})                        \
  X(ADDRCRZW, 0x56, {"units", 21, 3}, {"w1", 15, 3}, {"z1", 12, 3}, {"w0", 9, 3}, {"z0", 6, 3}, {"mask", 0, 4})        \
  X(SETDVALID, 0x57, {"sources", 0, 2})                                                                                \
  X(ADDDMAREG, 0x58, {"rightIsConstant", 23, 1}, {"result", 12, 6}, {"right", 6, 6}, {"left", 0, 6})                   \
  X(MULDMAREG, 0x5A, {"rightIsConstant", 23, 1}, {"result", 12, 6}, {"right", 6, 6}, {"left", 0, 6})                   \
  X(SETADCXX, 0x5E, {"units", 21, 3}, {"end", 10, 10}, {"start", 0, 10})                                               \
  X(DMANOP, 0x60, )                                                                                                    \
  X(STOREREG, 0x67, {"register", 18, 6}, {"address", 0, 18})                                                           \
  X(SFPLOAD, 0x70, {"vd", 20, 4}, {"mode", 16, 4}, {"addressMode", 14, 2}, {"dst", 0, 10})                             \
  X(SFPLOADI, 0x71, {"vd", 20, 4}, {"mode", 16, 4}, {"immediate", 0, 16})                                              \
  X(SFPSTORE, 0x72, {"vd", 20, 4}, {"mode", 16, 4}, {"addressMode", 14, 2}, {"dst", 0, 10})                            \
  X(SFPLUT, 0x73, {"vd", 20, 4}, {"mode", 16, 4})                                                                      \
  X(SFPMULI, 0x74, {"immediate", 8, 16}, {"vd", 4, 4}, {"mode", 0, 4})                                                 \
  X(SFPADDI, 0x75, {"immediate", 8, 16}, {"vd", 4, 4}, {"mode", 0, 4})                                                 \
  X(SFPDIVP2, 0x76, {"immediate", 12, 12}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                 \
  X(SFPEXEXP, 0x77, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                        \
  X(SFPEXMAN, 0x78, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                        \
  X(SFPIADD, 0x79, {"immediate", 12, 12}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                  \
  X(SFPSHFT, 0x7A, {"immediate", 12, 12}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                  \
  X(SFPSETCC, 0x7B, {"immediate", 12, 1}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                  \
  X(SFPMOV, 0x7C, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                          \
  X(SFPABS, 0x7D, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                          \
  X(SFPAND, 0x7E, {"immediate", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                    \
  X(SFPOR, 0x7F, {"immediate", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                     \
  X(SFPNOT, 0x80, {"vc", 8, 4}, {"vd", 4, 4})                                                                          \
  X(SFPLZ, 0x81, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                           \
  X(SFPSETEXP, 0x82, {"immediate", 12, 8}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                 \
  X(SFPSETMAN, 0x83, {"immediate", 12, 12}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                \
  X(SFPMAD, 0x84, {"va", 16, 4}, {"vb", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                            \
  X(SFPADD, 0x85, {"va", 16, 4}, {"vb", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                            \
  X(SFPMUL, 0x86, {"va", 16, 4}, {"vb", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                            \
  X(SFPPUSHC, 0x87, {"vd", 4, 4}, {"mode", 0, 4})                                                                      \
  X(SFPPOPC, 0x88, {"vd", 4, 4}, {"mode", 0, 4})                                                                       \
  X(SFPSETSGN, 0x89, {"immediate", 12, 1}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                 \
  X(SFPENCC, 0x8A, {"immediate", 12, 2}, {"vd", 4, 4}, {"mode", 0, 4})                                                 \
  X(SFPCOMPC, 0x8B, {"vd", 4, 4})                                                                                      \
  X(SFPTRANSP, 0x8C, {"vd", 4, 4})                                                                                     \
  X(SFPXOR, 0x8D, {"vc", 8, 4}, {"vd", 4, 4})                                                                          \
  X(SFP_STOCH_RND, 0x8E, {"stochastic", 21, 1}, {"immediate", 16, 5}, {"vb", 12, 4}, {"vc", 8, 4}, {"vd", 4, 4},       \
    {"mode", 0, 4})                                                                                                    \
  X(SFPNOP, 0x8F, )                                                                                                    \
  X(SFPCAST, 0x90, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                         \
  X(SFPCONFIG, 0x91, {"immediate", 8, 16}, {"vd", 4, 4}, {"mode", 0, 4})                                               \
  X(SFPSWAP, 0x92, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                                         \
  X(SFPLOADMACRO, 0x93, {"vd", 20, 4}, {"mode", 16, 4}, {"addressMode", 14, 2}, {"dst", 0, 10})                        \
  X(SFPSHFT2, 0x94, {"immediate", 12, 12}, {"vc", 8, 4}, {"vd", 4, 4}, {"mode", 0, 4})                                 \
  X(SFPLUTFP32, 0x95, {"vd", 4, 4}, {"mode", 0, 4})                                                                    \
  X(ATGETM, 0xA0, {"mutex", 0, 16})                                                                                    \
  X(ATRELM, 0xA1, {"mutex", 0, 16})                                                                                    \
  X(STALLWAIT, 0xA2, {"block", 15, 9}, {"condition", 0, 15})                                                           \
  X(SEMINIT, 0xA3, {"maximum", 20, 4}, {"value", 16, 4}, {"semaphores", 2, 8})                                         \
  X(SEMPOST, 0xA4, {"semaphores", 2, 8})                                                                               \
  X(SEMGET, 0xA5, {"semaphores", 2, 8})                                                                                \
  X(SEMWAIT, 0xA6, {"block", 15, 9}, {"semaphores", 2, 8}, {"condition", 0, 2})                                        \
  X(WRCFG, 0xB0, {"register", 16, 6}, {"wide", 15, 1}, {"word", 0, 11})                                                \
  X(RDCFG, 0xB1, {"register", 16, 6}, {"word", 0, 11})                                                                 \
  X(SETC16, 0xB2, {"word", 16, 8}, {"value", 0, 16})                                                                   \
  X(RMWCIB0, 0xB3, {"mask", 16, 8}, {"data", 8, 8}, {"word", 0, 8})                                                    \
  X(RMWCIB1, 0xB4, {"mask", 16, 8}, {"data", 8, 8}, {"word", 0, 8})                                                    \
  X(RMWCIB2, 0xB5, {"mask", 16, 8}, {"data", 8, 8}, {"word", 0, 8})                                                    \
  X(RMWCIB3, 0xB6, {"mask", 16, 8}, {"data", 8, 8}, {"word", 0, 8})
