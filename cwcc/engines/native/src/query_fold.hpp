// The last block's attention without keys or values, for when few rows are scored.
//
// With x the normed rows and q a scored row's query, each head computes
//
//     score_e = q·(W_K x_e + b_K) = (W_Kᵀ q)·x_e + a constant, which the softmax ignores
//     mixed   = Σ p_e (W_V x_e + b_V) = W_V (Σ p_e x_e) + b_V
//
// so W_K and W_V are applied once for each scored row, and not once for every row.
#pragma once

#include "attention.hpp"

class QueryFold {
 public:
  // Compares multiply-adds. One along an edge takes several times as long as one in a matrix product.
  static bool pays(const PrefixTree& tree) {
    const int64_t saved = int64_t{tree.rows - tree.scored} * kAttentionWidth * kWidth;
    const int64_t added = int64_t{tree.first_edge[tree.scored]} * (kHeads * kWidth - kAttentionWidth);
    return kMayFold && saved > 2 * kEdgeCost * added;
  }

  void allocate(Arena& arena, const PrefixTree& tree, Matrix normed, Matrix probabilities) {
    if (!kMayFold) return;
    Matrix* by_head[] = {&attention_.in.q, &pooled_, &d_asked_, &d_pooled_};
    for (Matrix* matrix : by_head) *matrix = arena.matrix(tree.row_capacity, kHeads * kWidth);
    attention_.in.k = attention_.in.v = normed;
    attention_.probabilities = probabilities;
  }

  void forward(Matrix mixed, Matrix query, const Linear& k, const Linear& v, const PrefixTree& tree,
               Matrix scores) const {
    const int rows = tree.scored;
    for (int h = 0; h < kHeads; ++h) {
      k.outputs_of(h).pull_back(whole(attention_.in.q, h), part(query, h), rows);
    }
    attention_.weigh(tree, tree.row_edges, rows, scores);
    attention_.mix(pooled_, tree, tree.row_edges, rows);
    for (int h = 0; h < kHeads; ++h) {
      const float* bias = v.bias ? v.bias->value.data + h * kHeadWidth : nullptr;
      v.outputs_of(h).apply(part(mixed, h), whole(pooled_, h), rows, bias);
    }
  }

  // Writes the gradients of the queries and of the normed rows, and adds to those of W_K, W_V and b_V.
  void backward(Matrix d_query, Matrix d_normed, Matrix d_mixed, Matrix query, const Linear& k,
                const Linear& v, const PrefixTree& tree, Matrix scores) const {
    const int rows = tree.scored;
    v.add_bias_gradient(d_mixed, rows);
    for (int h = 0; h < kHeads; ++h) {
      v.outputs_of(h).add_gradient(part(d_mixed, h), whole(pooled_, h), rows);
      v.outputs_of(h).pull_back(whole(d_pooled_, h), part(d_mixed, h), rows);
    }
    zero_rows(d_asked_, 0, rows);
    zero_rows(d_normed, 0, tree.rows);
    attention_.backward({d_asked_, d_normed, d_normed}, d_pooled_, pooled_, tree, tree.row_edges, rows,
                        scores);
    for (int h = 0; h < kHeads; ++h) {
      k.outputs_of(h).add_gradient(part(query, h), whole(d_asked_, h), rows);
      k.outputs_of(h).apply(part(d_query, h), whole(d_asked_, h), rows);
    }
  }

 private:
  Attention<true> attention_;  // its queries are W_Kᵀ q
  Matrix pooled_, d_asked_, d_pooled_;

  static Matrix part(Matrix matrix, int head) { return matrix.from(0, head * kHeadWidth); }
  static Matrix whole(Matrix matrix, int head) { return matrix.from(0, head * kWidth); }
};
