// The register-tiled matrix product that does nine tenths of the arithmetic.
#pragma once

#include "memory.hpp"

// A tile's sums, one row of B and one broadcast of A must fit in the vector registers.
#if defined(__AVX512F__)
constexpr int kTileRows = 6, kTileVectors = 4;  // 32 registers
#elif defined(__aarch64__)
constexpr int kTileRows = 5, kTileVectors = 4;  // 32 registers, and a lane of A for each row stays in one
#elif defined(__FMA__)
constexpr int kTileRows = 6, kTileVectors = 2;  // 16 registers
#else
constexpr int kTileRows = 4, kTileVectors = 2;  // 16 registers, and products need their own
#endif

// out = (A·B + bias + plus) ⊙ times. The last three may be absent, and `plus` may be `out`.
struct Product {
  Matrix out, a, b;
  int rows, depth, columns;  // out is [rows, columns]; columns is a multiple of kLanes
  const float* bias = nullptr;
  Matrix plus = {}, times = {};
};

template <bool kTransposeA, int kRows, int kVectors>
INLINE void multiply_tile(const Product& p, int row, int column) {
#define EACH_SUM UNROLL for (int i = 0; i < kRows; ++i) UNROLL for (int j = 0; j < kVectors; ++j)
  Vec sums[kRows][kVectors];
  EACH_SUM sums[i][j] = p.bias ? load(p.bias + column + j * kLanes) : Vec{};

  // The tile's place in a wide `out` is usually far down the cache. Fetch it while the sums are made.
  if (kVectors == kTileVectors) EACH_SUM __builtin_prefetch(p.out[row + i] + column + j * kLanes, 1);

  const ptrdiff_t along_rows = kTransposeA ? 1 : p.a.stride, along_depth = kTransposeA ? p.a.stride : 1;
  const float* a = p.a.data + row * along_rows;
  const float* b = p.b.data + column;
  const ptrdiff_t b_stride = p.b.stride;
  int remaining = p.depth;
  do {
    Vec b_row[kVectors];
    UNROLL for (int j = 0; j < kVectors; ++j) b_row[j] = load(b + j * kLanes);
    EACH_SUM sums[i][j] += a[i * along_rows] * b_row[j];
    // The hardware's own prefetch falls behind a tile that is one cache line wide, or walks down A and B.
    if constexpr (kTileVectors * kLanes <= 16) {
      __builtin_prefetch(b + 12 * b_stride);
    } else if (kTransposeA) {
      UNROLL for (int j = 0; j < kVectors; ++j) __builtin_prefetch(b + 4 * b_stride + j * kLanes);
    }
    if (kTransposeA) __builtin_prefetch(a + 12 * along_depth);
    a += along_depth;
    b += b_stride;
  } while (--remaining);

  const Matrix out = p.out, plus = p.plus, times = p.times;
  if (plus.data) EACH_SUM sums[i][j] += load(plus[row + i] + column + j * kLanes);
  if (times.data) EACH_SUM sums[i][j] *= load(times[row + i] + column + j * kLanes);
  EACH_SUM store(out[row + i] + column + j * kLanes, sums[i][j]);
}

// One strip of columns: full tiles, then smaller ones for the rows that are left.
template <bool kTransposeA, int kRows, int kVectors>
static __attribute__((noinline)) void multiply_strip(const Product& p, int row, int column) {
  for (; row + kRows <= p.rows; row += kRows) multiply_tile<kTransposeA, kRows, kVectors>(p, row, column);
  if constexpr (kRows > 1) {
    if (row < p.rows) multiply_strip<kTransposeA, (kRows > 4 ? 4 : kRows / 2), kVectors>(p, row, column);
  }
}

// With kTransposeA, `a` holds Aᵀ. `depth` must be at least 1.
template <bool kTransposeA = false, int kVectors = kTileVectors>
static void multiply(const Product& p, int column = 0) {
  constexpr int kRows = kVectors == kTileVectors ? kTileRows : 8;
  for (; column + kVectors * kLanes <= p.columns; column += kVectors * kLanes) {
    multiply_strip<kTransposeA, kRows, kVectors>(p, 0, column);
  }
  if constexpr (kVectors > 1) multiply<kTransposeA, kVectors / 2>(p, column);
}

// to [columns, rows] = fromᵀ. Both counts are multiples of kLanes.
static void transpose(Matrix to, Matrix from, int rows, int columns) {
  for (int column = 0; column < columns; column += kLanes) {
    for (int row = 0; row < rows; row += kLanes) {
      UNROLL for (int i = 0; i < kLanes; ++i) __builtin_prefetch(to[column + kLanes + i] + row, 1);
      Vec square[kLanes];
      UNROLL for (int i = 0; i < kLanes; ++i) square[i] = load(from[row + i] + column);
      transpose(square);
      UNROLL for (int i = 0; i < kLanes; ++i) store(to[column + i] + row, square[i]);
    }
  }
}
