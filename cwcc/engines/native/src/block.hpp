// One pre-norm Transformer block on a prefix tree.
#pragma once

#include "query_fold.hpp"
#include "table_fold.hpp"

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
  // Each of the two has a fold: an exact shortcut, taken for the trees on which it saves work.
  bool first, last;
  Norm norm1, norm2;
  Linear q, k, v, o, up, down;
  Attention<false> attention;
  TableFold table_fold;
  QueryFold query_fold;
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
    if (first) table_fold.allocate(arena, tree);
    if (last && !first) query_fold.allocate(arena, tree, normed1, attention.probabilities);
  }

  void forward(Matrix input, const PrefixTree& tree, const Scratch& scratch, bool training) const {
    const auto [inputs, queries, outputs, edges, fold] = extent(tree);
    norm1.forward(normed1, input, inputs);
    q.forward(attention.in.q, normed1, queries);
    if (fold == kQueryFold) {
      query_fold.forward(mixed, attention.in.q, k, v, tree, scratch.scores);
    } else {
      k.forward(attention.in.k, normed1, inputs);
      v.forward(attention.in.v, normed1, inputs);
      attention.weigh(tree, edges, outputs, scratch.scores);
      if (fold != kTableFold) attention.mix(mixed, tree, edges, outputs);
    }

    const Matrix wanted_slope = training ? slope : Matrix{};
    if (fold == kTableFold) {
      table_fold.forward(middle, hidden, wanted_slope, input, {attention, o, up, norm2}, tree, outputs);
    } else {
      for (int row = 0; first && row < outputs; ++row) {
        memcpy(middle[row], input[tree.cell_of_row[row]], kWidth * sizeof(float));
      }
      o.forward(middle, mixed, outputs, first ? middle : input);
      norm2.forward(normed2, middle, outputs);
      up.forward(hidden, normed2, outputs);
      activate(hidden, wanted_slope, 0, outputs);
    }
    down.forward(output, hidden, outputs, middle);
  }

  // `d_stream` comes in as the output's gradient and leaves as the input's; the first block's is `d_cells`.
  void backward(Matrix d_stream, Matrix d_cells, Matrix input, const PrefixTree& tree,
                const Scratch& s) const {
    const auto [inputs, queries, outputs, edges, fold] = extent(tree);
    const Matrix d_hidden = slope;  // in place: the slope is not needed again
    down.backward(d_hidden, d_stream, hidden, outputs, {}, slope);
    if (fold == kTableFold) {
      table_fold.backward(d_cells, s.d, d_stream, d_hidden, middle, {attention, o, up, norm2}, tree, outputs);
    } else {
      up.backward(s.d_normed, d_hidden, normed2, outputs);
      norm2.backward(d_stream, s.d_normed, middle, outputs);
      o.backward(s.d_mixed, d_stream, mixed, outputs);
      zero_rows(first ? d_cells : d_stream, first ? 0 : outputs, inputs);
      for (int row = 0; first && row < outputs; ++row) add_row(d_cells[tree.cell_of_row[row]], d_stream[row]);
    }

    if (fold == kQueryFold) {
      query_fold.backward(s.d.q, s.d_normed, s.d_mixed, attention.in.q, k, v, tree, s.scores);
    } else {
      if (fold != kTableFold) {
        zero_rows(s.d.q, 0, queries);
        zero_rows(s.d.k, 0, inputs);
        zero_rows(s.d.v, 0, inputs);
        attention.backward(s.d, s.d_mixed, mixed, tree, edges, outputs, s.scores);
      }
      k.backward(s.d_normed, s.d.k, normed1, inputs);
      v.backward(s.d_normed, s.d.v, normed1, inputs, s.d_normed);
    }
    q.backward(s.d_normed, s.d.q, normed1, queries, s.d_normed);
    norm1.backward(first ? d_cells : d_stream, s.d_normed, input, inputs);
  }

 private:
  enum Fold { kNoFold, kTableFold, kQueryFold };
  struct Extent {
    int inputs, queries, outputs;
    Edges edges;
    Fold fold;
  };

  Extent extent(const PrefixTree& tree) const {
    const int outputs = last ? tree.scored : tree.rows;
    if (first) {
      const Fold fold = TableFold::pays(tree, outputs) ? kTableFold : kNoFold;
      return {tree.cells, tree.cells, outputs, tree.cell_edges, fold};
    }
    return {tree.rows, outputs, outputs, tree.row_edges,
            last && QueryFold::pays(tree) ? kQueryFold : kNoFold};
  }
};
