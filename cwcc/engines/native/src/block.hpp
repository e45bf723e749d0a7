// One pre-norm Transformer block on a prefix tree.
#pragma once

#include "attention.hpp"

// Buffers that hold nothing from one block to the next, so all blocks share them.
struct Scratch {
  Matrix scores, d_normed, d_mixed;
  Projections d;

  void allocate(Arena& arena, const PrefixTree& tree) {
    scores = arena.matrix(kHeads, padded(tree.edge_capacity) + kLanes);
    d_normed = arena.matrix(tree.row_capacity, kWidth);
    Matrix* by_head[] = {&d_mixed, &d.q, &d.k, &d.v};
    for (Matrix* matrix : by_head) *matrix = arena.matrix(tree.row_capacity, kAttentionWidth);
  }
};

struct Block {
  // The first block reads cells where the others read rows; the last writes only the scored rows.
  bool first, last;
  Norm norm1, norm2;
  Linear q, k, v, o, up, down;
  Attention attention;
  Matrix normed1, mixed, middle, normed2, hidden, slope, output;

  void allocate(Arena& arena, const PrefixTree& tree) {
    const int rows = tree.row_capacity;
    Matrix* by_head[] = {&attention.in.q, &attention.in.k, &attention.in.v, &mixed};
    for (Matrix* matrix : by_head) *matrix = arena.matrix(rows, kAttentionWidth);
    Matrix* by_dim[] = {&normed1, &middle, &normed2, &output};
    for (Matrix* matrix : by_dim) *matrix = arena.matrix(rows, kWidth);
    hidden = arena.matrix(rows, kHiddenWidth);
    slope = arena.matrix(rows, kHiddenWidth);
    attention.probabilities = arena.matrix(kHeads, padded(tree.edge_capacity) + kLanes);
  }

  void forward(Matrix input, const PrefixTree& tree, const Scratch& scratch, bool training) const {
    const auto [inputs, queries, outputs, edges] = extent(tree);
    norm1.forward(normed1, input, inputs);
    q.forward(attention.in.q, normed1, queries);
    k.forward(attention.in.k, normed1, inputs);
    v.forward(attention.in.v, normed1, inputs);
    attention.forward(mixed, tree, edges, outputs, scratch.scores);
    for (int row = 0; first && row < outputs; ++row) {
      memcpy(middle[row], input[tree.cell_of_row[row]], kWidth * sizeof(float));
    }
    o.forward(middle, mixed, outputs, first ? middle : input);

    norm2.forward(normed2, middle, outputs);
    up.forward(hidden, normed2, outputs);
    training ? gelu<true>(hidden, slope, outputs) : gelu<false>(hidden, slope, outputs);
    down.forward(output, hidden, outputs, middle);
  }

  // `d_stream` comes in as the output's gradient and leaves as the input's; the first block's is `d_cells`.
  void backward(Matrix d_stream, Matrix d_cells, Matrix input, const PrefixTree& tree,
                const Scratch& s) const {
    const auto [inputs, queries, outputs, edges] = extent(tree);
    const Matrix d_hidden = slope;  // in place: the slope is not needed again
    down.backward(d_hidden, d_stream, hidden, outputs, {}, slope);
    up.backward(s.d_normed, d_hidden, normed2, outputs);
    norm2.backward(d_stream, s.d_normed, middle, outputs);

    o.backward(s.d_mixed, d_stream, mixed, outputs);
    zero_rows(s.d.q, 0, queries);
    zero_rows(s.d.k, 0, inputs);
    zero_rows(s.d.v, 0, inputs);
    attention.backward(s.d, s.d_mixed, mixed, tree, edges, outputs, s.scores);
    k.backward(s.d_normed, s.d.k, normed1, inputs);
    v.backward(s.d_normed, s.d.v, normed1, inputs, s.d_normed);
    q.backward(s.d_normed, s.d.q, normed1, queries, s.d_normed);

    if (first) {
      zero_rows(d_cells, 0, inputs);
      for (int row = 0; row < outputs; ++row) add_row(d_cells[tree.cell_of_row[row]], d_stream[row]);
    } else {
      zero_rows(d_stream, outputs, inputs);
    }
    norm1.backward(first ? d_cells : d_stream, s.d_normed, input, inputs);
  }

  INLINE void add_row(float* to, const float* from) {
    UNROLL for (int c = 0; c < kWidth; c += kLanes) add_to(to + c, load(from + c));
  }

 private:
  struct Extent {
    int inputs, queries, outputs;
    Edges edges;
  };

  Extent extent(const PrefixTree& tree) const {
    const int outputs = last ? tree.scored : tree.rows;
    if (first) return {tree.cells, tree.cells, outputs, tree.cell_edges};
    return {tree.rows, outputs, outputs, tree.row_edges};
  }
};
