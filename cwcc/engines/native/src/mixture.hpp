// Weighted sums of a few rows of a table, and their gradients.
#pragma once

#include "matmul.hpp"

struct Term {
  int32_t row;  // of the table
  float weight, d_weight;
};
struct Terms {
  Term *first, *last;
  Term* begin() const { return first; }
  Term* end() const { return last; }
};

// How many vectors of a row are held in registers at once: the most that divide it evenly.
constexpr int strip_of(int columns, int most = 4 * kTileVectors) {
  return columns / kLanes % most ? strip_of(columns, most - 1) : most;
}

// out = scale · Σ weight · table[row] + offset
template <int kColumns, int kStrip = strip_of(kColumns)>
INLINE void mix(float* out, Rows<kColumns> table, Terms terms, float scale, const float* offset) {
#define EACH_VECTOR UNROLL for (int j = 0, c = column; j < kStrip; ++j, c += kLanes)
  for (int column = 0; column < kColumns; column += kStrip * kLanes) {
    Vec sums[kStrip];
    EACH_VECTOR sums[j] = offset ? load(offset + c) : Vec{};
    for (const Term& term : terms) {
      const float weight = scale * term.weight, *source = table[term.row];
      EACH_VECTOR sums[j] += weight * load(source + c);
    }
    EACH_VECTOR store(out + c, sums[j]);
  }
}

// The backward pass of `mix`. It adds to the gradients of the table, the weights and the offset.
template <int kColumns, int kStrip = strip_of(kColumns)>
INLINE void unmix(Rows<kColumns> d_table, const float* d_out, Rows<kColumns> table, Terms terms, float scale,
                  float* d_offset) {
  for (int column = 0; column < kColumns; column += kStrip * kLanes) {
    Vec upstream[kStrip];
    EACH_VECTOR upstream[j] = load(d_out + c);
    if (d_offset) EACH_VECTOR add_to(d_offset + c, upstream[j]);
    for (Term& term : terms) {
      const float weight = scale * term.weight, *source = table[term.row];
      float* target = d_table[term.row];
      Vec products[2] = {};  // two chains hide each other's latency
      EACH_VECTOR products[j % 2] += upstream[j] * load(source + c);
      EACH_VECTOR add_to(target + c, weight * upstream[j]);
      term.d_weight += scale * lane_sum(products[0] + products[1])[0];
    }
  }
}

template <int kColumns>
INLINE float dot(const float* a, const float* b) {
  Vec sum = {};
  UNROLL for (int c = 0; c < kColumns; c += kLanes) sum += load(a + c) * load(b + c);
  return lane_sum(sum)[0];
}

template <int kColumns>
INLINE void add_scaled(float* to, float factor, const float* from) {
  UNROLL for (int c = 0; c < kColumns; c += kLanes) add_to(to + c, factor * load(from + c));
}
