// The first block's output projection, second norm and MLP input, for when cells are far fewer than rows.
//
// After attention, a row is a weighted sum of the rows of a small table T:
//
//     middle = (x_own + b_O) + Σ_h Σ_e p_he · W_O,h v_he = Σ_t w_t T_t
//
// Only layer norms read the residual stream, and they ignore its mean, so T is centred. The norm is then
// linear once its scale s = (mean(middle²) + ε)^(-1/2) is known, and the MLP's input is a sum of the same
// kind:
//
//     hidden = W_up (gain ⊙ s·middle + bias) + b_up = s · Σ_t w_t U_t + (W_up bias + b_up),  U_t = W_up (gain
//     ⊙ T_t)
//
// So W_O and W_up are applied to the table, and not to every row.
#pragma once

#include "attention.hpp"
#include "mixture.hpp"

class TableFold {
 public:
  // The block's layers that the fold stands in for.
  struct Layers {
    const Attention<false>& attention;
    const Linear &o, &up;
    const Norm& norm;
  };

  // Compares multiply-adds, in units of one row times one matrix of width d.
  static bool pays(const PrefixTree& tree, int rows) {
    const int terms = kHeads * tree.first_edge[rows] + rows;
    return kMayFold && tree.cells + 4 * table_rows(tree) + 5 * kEdgeCost * terms / kWidth < 5 * rows;
  }

  void allocate(Arena& arena, const PrefixTree& tree) {
    if (!kMayFold) return;
    const int rows = 2 * tree.row_capacity;  // more than any table that pays
    Matrix* by_dim[] = {&table_, &gained_, &d_table_, &d_gained_};
    for (Matrix* matrix : by_dim) *matrix = arena.matrix(rows, kWidth);
    projected_ = arena.matrix(rows, kHiddenWidth);
    d_projected_ = arena.matrix(rows, kHiddenWidth);
    terms_ = arena.array<Term>(kHeads * tree.edge_capacity + tree.row_capacity);
  }

  void forward(Matrix middle, Matrix hidden, Matrix input, Layers layers, const PrefixTree& tree,
               int rows) const {
    build_table(input, layers, tree);
    list_terms(layers.attention.probabilities, tree, rows);
    float* offset = projected_[table_rows(tree)];
    for (int c = 0; c < kHiddenWidth; c += kLanes) add_to(offset + c, load(layers.up.bias->value.data + c));
    for (int n = 0; n < tree.rows; ++n) {
      const int row = tree.depth_first(n);  // neighbours in this order read the same rows of the table
      if (row >= rows) continue;
      const Terms terms = terms_of(tree, row);
      mix<kWidth>(middle[row], table_, terms, 1, nullptr);
      const float scale = 1 / sqrtf(dot<kWidth>(middle[row], middle[row]) / kDim + Norm::kEpsilon);
      layers.norm.scale[row] = scale;
      mix<kHiddenWidth>(hidden[row], projected_, terms, scale, offset);
    }
  }

  // From the gradients of `middle` (through the residual stream alone) and of `hidden`, writes those of the
  // block's input and of the projections `d`, and adds to the layers' own.
  void backward(Matrix d_input, Projections d, Matrix d_middle, Matrix d_hidden, Matrix middle, Layers layers,
                const PrefixTree& tree, int rows) const {
    const int size = table_rows(tree), cells = tree.cells;
    zero_rows(d_table_, 0, size);
    zero_rows(d_projected_, 0, size + 1);
    zero_rows(d.q, 0, cells);
    zero_rows(d.k, 0, cells);
    float* d_offset = d_projected_[size];
    for (int n = 0; n < tree.rows; ++n) {
      const int row = tree.depth_first(n);
      if (row >= rows) continue;
      const Terms terms = terms_of(tree, row);
      const float scale = layers.norm.scale[row];
      unmix<kHiddenWidth>(d_projected_, d_hidden[row], projected_, terms, scale, d_offset);
      float d_log_scale = 0;
      for (const Term& term : terms) d_log_scale += term.weight * term.d_weight;
      add_scaled<kWidth>(d_middle[row], -d_log_scale * scale * scale / kDim, middle[row]);
      unmix<kWidth>(d_table_, d_middle[row], table_, terms, 1, nullptr);
      scores_backward(d, layers.attention.in, terms, tree, row);
    }
    table_backward(d_input, d.v, layers, tree);
  }

 private:
  // A block of `cells` rows for each head, then one for the inputs. `gained_` ends with the norm's bias.
  Matrix table_, gained_, projected_, d_table_, d_gained_, d_projected_;
  Term* terms_;  // for each row: its edges under each head in turn, then its own input

  static int table_rows(const PrefixTree& tree) { return (kHeads + 1) * tree.cells; }

  Terms terms_of(const PrefixTree& tree, int row) const {
    return {terms_ + kHeads * tree.first_edge[row] + row,
            terms_ + kHeads * tree.first_edge[row + 1] + row + 1};
  }

  void list_terms(Matrix probabilities, const PrefixTree& tree, int rows) const {
    Term* next = terms_;
    for (int row = 0; row < rows; ++row) {
      for (int h = 0; h < kHeads; ++h) {
        for (int e = tree.first_edge[row]; e < tree.first_edge[row + 1]; ++e) {
          *next++ = {h * tree.cells + tree.cell_edges.key[e], probabilities[h][e], 0};
        }
      }
      *next++ = {kHeads * tree.cells + tree.cell_of_row[row], 1, 0};
    }
  }

  void build_table(Matrix input, Layers layers, const PrefixTree& tree) const {
    const int size = table_rows(tree), cells = tree.cells;
    for (int h = 0; h < kHeads; ++h) {
      layers.o.inputs_of(h).apply(table_.from(h * cells), layers.attention.in.v.from(0, h * kHeadWidth),
                                  cells);
    }
    for (int cell = 0; cell < cells; ++cell) {
      memcpy(table_[kHeads * cells + cell], input[cell], kWidth * sizeof(float));
      if (layers.o.bias) add_row(table_[kHeads * cells + cell], layers.o.bias->value.data);
    }
    const float* gain = layers.norm.gain->value.data;
    for (int t = 0; t < size; ++t) {
      centre(table_[t]);
      for (int c = 0; c < kWidth; c += kLanes) store(gained_[t] + c, load(table_[t] + c) * load(gain + c));
    }
    memcpy(gained_[size], layers.norm.bias->value.data, kWidth * sizeof(float));
    layers.up.weights().apply(projected_, gained_, size + 1);
  }

  void table_backward(Matrix d_input, Matrix d_values, Layers layers, const PrefixTree& tree) const {
    const int size = table_rows(tree), cells = tree.cells;
    layers.up.add_bias_gradient(d_projected_.from(size), 1);
    layers.up.weights().add_gradient(d_projected_, gained_, size + 1);
    layers.up.weights().pull_back(d_gained_, d_projected_, size + 1);
    add_row(layers.norm.bias->gradient.data, d_gained_[size]);
    const Parameter& gain = *layers.norm.gain;
    for (int t = 0; t < size; ++t) {
      for (int c = 0; c < kWidth; c += kLanes) {
        add_to(gain.gradient.data + c, load(d_gained_[t] + c) * load(table_[t] + c));
        add_to(d_table_[t] + c, load(d_gained_[t] + c) * load(gain.value.data + c));
      }
      centre(d_table_[t]);
    }
    for (int h = 0; h < kHeads; ++h) {
      const Matrix d_head = d_table_.from(h * cells);
      layers.o.inputs_of(h).add_gradient(d_head, layers.attention.in.v.from(0, h * kHeadWidth), cells);
      layers.o.inputs_of(h).pull_back(d_values.from(0, h * kHeadWidth), d_head, cells);
    }
    layers.o.add_bias_gradient(d_table_.from(kHeads * cells), cells);
    memcpy(d_input.data, d_table_[kHeads * cells], cells * d_input.stride * sizeof(float));
  }

  // The softmax's backward pass for one row: a score's gradient is p·(dp − Σ p·dp).
  INLINE void scores_backward(Projections d, Projections in, Terms terms, const PrefixTree& tree, int row) {
    const int count = tree.first_edge[row + 1] - tree.first_edge[row], own = tree.cell_of_row[row];
    const Rows<kAttentionWidth> q = in.q, k = in.k, d_q = d.q, d_k = d.k;
    UNROLL for (int h = 0; h < kHeads; ++h) {
      const Terms edges = {terms.first + h * count, terms.first + (h + 1) * count};
      const int column = h * kHeadWidth;
      float mean = 0;
      for (const Term& edge : edges) mean += edge.weight * edge.d_weight;
      for (const Term& edge : edges) {
        const float d_score = Attention<false>::scale() * edge.weight * (edge.d_weight - mean);
        const int key = edge.row - h * tree.cells;
        add_scaled<kHeadWidth>(d_q[own] + column, d_score, k[key] + column);
        add_scaled<kHeadWidth>(d_k[key] + column, d_score, q[own] + column);
      }
    }
  }

  INLINE void centre(float* row) {
    Vec sum = {};
    for (int c = 0; c < kWidth; c += kLanes) sum += load(row + c);
    const Vec mean = lane_sum(sum) / kDim;
    for (int c = 0; c < kWidth; c += kLanes) store(row + c, unpadded(load(row + c) - mean, c));
  }
};
