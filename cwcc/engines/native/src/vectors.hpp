// The CPU's widest float vector, and the elementary functions on it.
//
// The engine uses C headers only, so that it builds in seconds and links no C++ runtime.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#define EACH_LANE(f) \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#elif defined(__AVX__)
constexpr int kLanes = 8;
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
constexpr int kLanes = 4;
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

typedef float Vec __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));

// Lane i of the result is lane `source(i)` of a and b, laid end to end.
#if defined(__clang__)
#define SHUFFLE(a, b, source) __builtin_shufflevector(a, b, EACH_LANE(source))
#else
#define SHUFFLE(a, b, source) __builtin_shuffle(a, b, Ints{EACH_LANE(source)})
#endif

constexpr int padded(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

INLINE Vec load(const float* from) {
  Vec x;
  memcpy(&x, from, sizeof x);
  return x;
}
INLINE void store(float* to, Vec x) { memcpy(to, &x, sizeof x); }
INLINE void add_to(float* to, Vec x) { store(to, load(to) + x); }
INLINE Vec splat(float x) { return x - Vec{}; }

// x in the first `count` lanes, and `filler` in the rest.
INLINE Vec first_lanes(Vec x, int count, float filler = 0) {
#define SAME(i) i
  return Ints{EACH_LANE(SAME)} < count ? x : splat(filler);
}

// b where either is NaN.
INLINE Vec larger(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX__)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

INLINE Vec square_root(Vec x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);  // the unmasked forms draw false warnings from GCC 12
#elif defined(__AVX__)
  return _mm256_sqrt_ps(x);
#elif defined(__SSE2__)
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int i = 0; i < kLanes; ++i) x[i] = sqrtf(x[i]);
  return x;
#endif
}

// The sum and the maximum of the lanes, in every lane.
#define PARTNER(i) ((i) ^ kDistance)
template <int kDistance = kLanes / 2>
INLINE Vec lane_sum(Vec x) {
  if constexpr (kDistance == 0)
    return x;
  else
    return lane_sum<kDistance / 2>(x + SHUFFLE(x, x, PARTNER));
}
template <int kDistance = kLanes / 2>
INLINE Vec lane_max(Vec x) {
  if constexpr (kDistance == 0)
    return x;
  else
    return lane_max<kDistance / 2>(larger(x, SHUFFLE(x, x, PARTNER)));
}

#define EVEN(i) (2 * (i))
#define ODD(i) (2 * (i) + 1)

// Lane i is the sum of the lanes of x[i], at a third of the cost of separate sums. Overwrites x.
INLINE Vec lane_sums(Vec (&x)[kLanes]) {
  UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    UNROLL for (int i = 0; i < count; ++i) {
      x[i] = SHUFFLE(x[2 * i], x[2 * i + 1], EVEN) + SHUFFLE(x[2 * i], x[2 * i + 1], ODD);
    }
  }
  return x[0];
}

// Each round rotates the bits of an element's index by one, so log₂(kLanes) rounds swap row and lane.
INLINE void transpose(Vec (&x)[kLanes]) {
  UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
    UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = SHUFFLE(x[2 * i], x[2 * i + 1], EVEN);
      next[i + kLanes / 2] = SHUFFLE(x[2 * i], x[2 * i + 1], ODD);
    }
    UNROLL for (int i = 0; i < kLanes; ++i) x[i] = next[i];
  }
}

// eˣ for x ≤ 0, to float32 rounding: 2ⁿ·eʳ with |r| ≤ ln(2)/2. It never falls below e⁻⁸⁷. NaN stays NaN.
INLINE Vec exp_negative(Vec x) {
  constexpr float kRounder = 12582912.0f + 127;  // adding 1.5·2²³ leaves an integer in the low bits
  x = larger(splat(-87), x);
  const Vec shifted = x * 1.44269504f + kRounder;
  const Vec n = shifted - kRounder;
  const Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts, the first exact
  Vec series = splat(1.0f / 720);
  series = series * r + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.0f;
  series = series * r + 1.0f;
  return series * (Vec)((Bits)shifted << 23);
}

// Treats denormals as zero while it lives: decayed weights fill with them, and each can cost 100 cycles.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read()) { write(saved_ | kFlags); }
  ~FlushDenormals() { write(saved_); }

 private:
#if defined(__SSE2__)
  static constexpr uint64_t kFlags = 0x8040;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlags = 1 << 24;
  static uint64_t read() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr uint64_t kFlags = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t) {}
#endif
  uint64_t saved_;
};
