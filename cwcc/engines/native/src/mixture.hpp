// Weighted sums of a few rows of a table, and their gradients.
#pragma once

#include "matmul.hpp"

struct Term {
  int32_t row;  // of the table
  float weight, d_weight;
};

// How many vectors of a row to hold in registers at once: the most that divide it evenly.
constexpr int strip_of(int columns, int most) {
  return columns / kLanes % most ? strip_of(columns, most - 1) : most;
}

// kSums sums, each of `shared` terms and then one of its own. The shared terms have the same rows of the
// table in every sum, so those rows are read once for all of them.
template <int kSums>
struct Mixtures {
  static constexpr int kSize = kSums;
  int shared;
  int row[kSums];  // of the output
  Term* terms[kSums];
  float scale[kSums];

#define EACH_MIXTURE UNROLL for (int i = 0; i < kSums; ++i)
#define EACH_VECTOR UNROLL for (int j = 0, c = column; j < kStrip; ++j, c += kLanes)

  // out[row] = scale · Σ weight · table[term.row] + offset, where the offset may be null.
  template <int kColumns>
  void forward(Rows<kColumns> out, Rows<kColumns> table, const float* offset) const {
    constexpr int kStrip = strip_of(kColumns, kTileRows * kTileVectors / (kSums > 1 ? kSums : 2));
    for (int column = 0; column < kColumns; column += kStrip * kLanes) {
      Vec sums[kSums][kStrip];
      EACH_MIXTURE {
        const float weight = scale[i] * terms[i][shared].weight, *source = table[terms[i][shared].row];
        EACH_VECTOR sums[i][j] = weight * load(source + c) + (offset ? load(offset + c) : Vec{});
      }
      for (int t = 0; t < shared; ++t) {
        const float* source = table[terms[0][t].row];
        float weight[kSums];
        EACH_MIXTURE weight[i] = scale[i] * terms[i][t].weight;
        EACH_VECTOR EACH_MIXTURE sums[i][j] += weight[i] * load(source + c);
      }
      EACH_MIXTURE EACH_VECTOR store(out[row[i]] + c, sums[i][j]);
    }
  }

  // Adds to the gradients of the table, the weights and the offset.
  template <int kColumns>
  void backward(Rows<kColumns> d_table, Rows<kColumns> d_out, Rows<kColumns> table, float* d_offset) const {
    for (int c = 0; d_offset && c < kColumns; c += kLanes) {
      Vec sum = load(d_offset + c);
      EACH_MIXTURE sum += load(d_out[row[i]] + c);
      store(d_offset + c, sum);
    }
    for (int t = 0; t < shared; ++t) term_backward<kSums>(d_table, d_out, table, 0, t);
    EACH_MIXTURE term_backward<1>(d_table, d_out, table, i, shared);
  }

 private:
  // Term t of kCount sums, from the `first` on.
  template <int kCount, int kColumns>
  __attribute__((always_inline)) void term_backward(Rows<kColumns> d_table, Rows<kColumns> d_out,
                                                    Rows<kColumns> table, int first, int t) const {
#define EACH_COUNTED UNROLL for (int n = 0, i = first; n < kCount; ++n, ++i)
    const float *source = table[terms[first][t].row], *upstream[kCount];
    float *target = d_table[terms[first][t].row], weight[kCount];
    EACH_COUNTED weight[n] = scale[i] * terms[i][t].weight;
    EACH_COUNTED upstream[n] = d_out[row[i]];
    Vec products[kCount] = {};
    UNROLL for (int c = 0; c < kColumns; c += kLanes) {
      Vec sum = load(target + c);
      EACH_COUNTED products[n] += load(upstream[n] + c) * load(source + c);
      EACH_COUNTED sum += weight[n] * load(upstream[n] + c);
      store(target + c, sum);
    }
    EACH_COUNTED terms[i][t].d_weight += scale[i] * lane_sum(products[n])[0];
  }
};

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
