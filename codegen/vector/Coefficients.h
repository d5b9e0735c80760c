// Written by fit_coefficients.py. Each polynomial starts with its highest power.
#pragma once

#include <cstdint>

namespace tilewright::vector {

// exp(x) = 1 + x p(x); fitted from -0.001 to 0.695, with error 1.1e-08.
inline constexpr float kExp[] = {1.95026398e-03f, 7.78961182e-03f, 4.19167168e-02f,
                                 1.66609645e-01f, 5.00005901e-01f, 9.99999762e-01f};
// 2^(x + 1/2) = p(x); fitted from -0.5 to 0.5, with error 1.7e-04.
inline constexpr float kCoarseExp2[] = {7.80029297e-02f, 3.43017578e-01f, 9.80468750e-01f, 1.41406250e+00f};
// 2^(-x - 1) = p(x), kept inside [1, 2); fitted from -2 to -1, with error 9.4e-05.
inline constexpr float kCoarseMantissaExp2[] = {-7.78808594e-02f, -7.70187378e-03f, -4.77294922e-01f, 4.52636719e-01f};
// expm1(x) = x + x^2 p(x); fitted from -1 to 1, with error 2.1e-08.
inline constexpr float kExpm1[] = {2.75671482e-06f, 2.53915787e-05f, 1.98483467e-04f, 1.38854980e-03f,
                                   8.33328627e-03f, 4.16666865e-02f, 1.66666672e-01f, 5.00000000e-01f};
// expm1(x) = x + x^2 p(x); fitted from -1 to 1, with error 2.1e-04.
inline constexpr float kCoarseExpm1[] = {8.35418701e-03f, 4.33349609e-02f, 1.66748047e-01f, 4.99511719e-01f};
// log1p(x) = x + x^2 p(x); fitted from -0.2929 to 0.4142, with error 6.6e-09.
inline constexpr float kLog1p[] = {-7.62329102e-02f, 1.29028320e-01f,  -1.32446289e-01f,
                                   1.41845703e-01f,  -1.66092992e-01f, 2.00016513e-01f,
                                   -2.50015527e-01f, 3.33333343e-01f,  -4.99999881e-01f};
// log1p(x) = x + x^2 p(x); fitted from -0.2929 to 0.4142, with error 5.1e-04.
inline constexpr float kCoarseLog1p[] = {-2.25097656e-01f, 3.50830078e-01f, -5.01953125e-01f};
// atanh(x) = x + x^3 p(x^2); fitted from 0 to 0.02945, with error 3.1e-10.
inline constexpr float kAtanh[] = {1.17919922e-01f, 1.42700195e-01f, 2.00001121e-01f, 3.33333343e-01f};
// tanh(x) = x + x^3 p(x^2); fitted from 0 to 1, with error 1.5e-08.
inline constexpr float kTanh[] = {-3.58343124e-04f, 2.30026245e-03f, -7.94219971e-03f, 2.14809235e-02f,
                                  -5.38759865e-02f, 1.33322358e-01f, -3.33332866e-01f};
// tanh(x) = x p(x); fitted from 0 to 3.75, with error 1.3e-03.
inline constexpr float kCoarseTanh[] = {-3.89814377e-04f, 4.54330444e-03f,  -1.50146484e-02f, -1.87377930e-02f,
                                        2.25097656e-01f,  -4.56542969e-01f, 2.33459473e-02f,  9.99511719e-01f};
// sin(x) = x + x^3 p(x^2); fitted from 0 to 2.467, with error 2.9e-08.
inline constexpr float kSin[] = {-2.38651410e-08f, 2.75671482e-06f, -1.98429407e-04f, 8.33336171e-03f,
                                 -1.66666672e-01f};
// erf(x) = x p(x^2); fitted from 0 to 1, with error 6.7e-08.
inline constexpr float kErf[] = {7.85589218e-05f, -8.01086426e-04f, 5.18798828e-03f, -2.68530007e-02f,
                                 1.12835310e-01f, -3.76126140e-01f, 1.12837911e+00f};
// erf(x) = 1 - exp(p(x)); fitted from 1 to 4, with error 5.1e-09.
inline constexpr float kErfTail[] = {1.85608864e-04f,  -2.93922424e-03f, 2.18048096e-02f, -1.03044666e-01f,
                                     -6.38202310e-01f, -1.12706542e+00f, -3.44276428e-04f};
// erf(x) = x p(x); fitted from 0 to 2.5, with error 1.4e-03.
inline constexpr float kCoarseErf[] = {7.59601593e-04f,  -4.16259766e-02f, 2.65869141e-01f,
                                       -5.48339844e-01f, 3.91845703e-02f,  1.12703860e+00f};
// erfc(x) = exp(-x^2) p(u) / (x + 2), for u = (x - 2) / (x + 2); fitted from -1 to 0.65, with error 4.1e-08.
inline constexpr float kErfc[] = {-5.50746918e-05f, -5.43117523e-04f, -7.24792480e-04f, 3.05366516e-03f,
                                  6.43665111e-03f,  -2.15053130e-02f, -3.64361964e-02f, 2.79471666e-01f,
                                  -6.87160909e-01f, 1.02158272e+00f};
// erfc(x) = 2^(p(x) - 383); fitted from 0 to 9.2, with error 1.0e-03.
inline constexpr float kCoarseErfc[] = {-3.79979610e-06f, 1.48057938e-04f,  -2.43186951e-03f, 2.22015381e-02f,
                                        -1.26708984e-01f, -9.44726527e-01f, -1.61563098e+00f, 3.82998505e+02f};
// erfc(x / sqrt(2)) / 2 = exp(-x^2 / 2) p(u) / (x + 3), for u = (x - 3) / (x + 3); fitted from -1 to 0.63, with
// error 6.8e-08.
inline constexpr float kNormalTail[] = {4.41074371e-05f,  -2.17676163e-04f, -9.46521759e-04f, 1.02710724e-03f,
                                        6.93893433e-03f,  -1.04650203e-02f, -4.72582392e-02f, 2.30017990e-01f,
                                        -5.09332180e-01f, 7.29083657e-01f};
// 8 erfc(x / sqrt(2)) = 2^(p(x) - 383), kept above 8 at 0; fitted from 0 to 13.15, with error 1.3e-03.
inline constexpr float kCoarseNormalTail[] = {-3.89292836e-07f, 2.11000443e-05f,  -4.79698181e-04f, 6.03103638e-03f,
                                              -4.72412109e-02f, -4.66125786e-01f, -1.14921045e+00f, 3.86000549e+02f};
// -erfc((3 - x) / sqrt(2)) / 2 = x p(x); fitted from 0 to 3, with error 1.4e-03.
inline constexpr float kRoughNormalTail[] = {1.15585327e-03f, -1.52587891e-03f, -3.40270996e-02f, 3.68957520e-02f,
                                             -2.39715576e-02f};
// -1 / (2 x) = p(x); fitted from 1 to 2, with error 3.3e-04.
inline constexpr float kCoarseReciprocal[] = {-7.61108398e-02f, 5.70800781e-01f, -1.68847656e+00f, 2.46126533e+00f,
                                              -1.76731455e+00f};

// 1/pi, with the binary point after the second word.
inline constexpr uint32_t kInversePi[] = {0x0,        0x0,        0x517cc1b7, 0x27220a94, 0xfe13abe8,
                                          0xfa9a6ee0, 0x6db14acc, 0x9e21c820, 0xff28b1d5};

} // namespace tilewright::vector
