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
    return kMayFold && tree.cells <= kMostCells &&
           tree.cells + 4 * table_rows(tree) + 5 * kEdgeCost * terms / kWidth < 5 * rows;
  }

  void allocate(Arena& arena, const PrefixTree& tree) {
    if (!kMayFold) return;
    const int rows = (kHeads + 1) * kMostCells + 1;
    Matrix* by_dim[] = {&table_, &gained_, &d_table_, &d_gained_};
    for (Matrix* matrix : by_dim) *matrix = arena.matrix(rows, kWidth);
    projected_ = arena.matrix(rows, kHiddenWidth);
    d_projected_ = arena.matrix(rows, kHiddenWidth);
    d_scores_ = arena.matrix(rows, kMostCells);
    terms_ = arena.array<Term>(kHeads * tree.edge_capacity + tree.row_capacity);
  }

  // Writes `middle`, and `hidden` after its activation.
  void forward(Matrix middle, Matrix hidden, Matrix slope, Matrix input, Layers layers,
               const PrefixTree& tree, int rows) const {
    build_table(input, layers, tree);
    list_terms(layers.attention.probabilities, tree, rows);
    float* offset = projected_[table_rows(tree)];
    for (int c = 0; c < kHiddenWidth; c += kLanes) add_to(offset + c, load(layers.up.bias->value.data + c));
    each_group(tree, rows, [&](auto group) {
      group.template forward<kWidth>(middle, table_, nullptr);
      for (int i = 0; i < group.kSize; ++i) {
        const float* row = middle[group.row[i]];
        group.scale[i] = 1 / sqrtf(dot<kWidth>(row, row) / kDim + Norm::kEpsilon);
        layers.norm.scale[group.row[i]] = group.scale[i];
      }
      group.template forward<kHiddenWidth>(hidden, projected_, offset);
      for (int row : group.row) activate(hidden, slope, row, 1);  // while the rows are in cache
    });
  }

  // From the gradients of `middle` (through the residual stream alone) and of `hidden`, writes those of the
  // block's input and of the projections `d`, and adds to the layers' own.
  void backward(Matrix d_input, Projections d, Matrix d_middle, Matrix d_hidden, Matrix middle, Layers layers,
                const PrefixTree& tree, int rows) const {
    const int size = table_rows(tree), cells = tree.cells;
    zero_rows(d_table_, 0, size);
    zero_rows(d_projected_, 0, size + 1);
    zero_rows(d_scores_, 0, kHeads * cells);
    each_group(tree, rows, [&](auto group) {
      auto scaled = group;
      for (int i = 0; i < group.kSize; ++i) scaled.scale[i] = layers.norm.scale[group.row[i]];
      scaled.template backward<kHiddenWidth>(d_projected_, d_hidden, projected_, d_projected_[size]);
      for (int i = 0; i < group.kSize; ++i) {
        float d_log_scale = 0;
        for (int t = 0; t <= group.shared; ++t)
          d_log_scale += group.terms[i][t].weight * group.terms[i][t].d_weight;
        const float factor = -d_log_scale * scaled.scale[i] * scaled.scale[i] / kDim;
        add_scaled<kWidth>(d_middle[group.row[i]], factor, middle[group.row[i]]);
      }
      group.template backward<kWidth>(d_table_, d_middle, table_, nullptr);
      for (int i = 0; i < group.kSize; ++i) add_score_gradients(group.terms[i], tree, group.row[i]);
    });
    scores_backward(d, layers.attention.in, cells);
    table_backward(d_input, d.v, layers, tree);
  }

 private:
  static constexpr int kMostCells = 96;  // a larger table would not stay in cache

  // A block of `cells` rows for each head, then one for the inputs. `gained_` ends with the norm's bias.
  Matrix table_, gained_, projected_, d_table_, d_gained_, d_projected_;
  Matrix d_scores_;  // [head and key cell, query cell]
  Term* terms_;      // for each row: its edges under each head in turn, then its own input

  static int table_rows(const PrefixTree& tree) { return (kHeads + 1) * tree.cells; }

  // Visits the first `rows` rows in depth-first order, three at a time where they attend to the same keys.
  template <typename Visit>
  void each_group(const PrefixTree& tree, int rows, Visit visit) const {
    for (int n = 0; n < tree.rows; ++n) {
      if (rows == tree.rows && tree.same_keys(n, 3)) {
        visit(group_at<3>(tree, n));
        n += 2;
      } else if (tree.depth_first(n) < rows) {
        visit(group_at<1>(tree, n));
      }
    }
  }

  template <int kSize>
  Mixtures<kSize> group_at(const PrefixTree& tree, int n) const {
    Mixtures<kSize> group;
    for (int i = 0; i < kSize; ++i) {
      const int row = group.row[i] = tree.depth_first(n + i);
      group.shared = kHeads * (tree.first_edge[row + 1] - tree.first_edge[row]);
      group.terms[i] = terms_ + kHeads * tree.first_edge[row] + row;
      group.scale[i] = 1;
    }
    return group;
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
  void add_score_gradients(const Term* edges, const PrefixTree& tree, int row) const {
    const int count = tree.first_edge[row + 1] - tree.first_edge[row], own = tree.cell_of_row[row];
    for (int h = 0; h < kHeads; ++h, edges += count) {
      float mean = 0;
      for (int e = 0; e < count; ++e) mean += edges[e].weight * edges[e].d_weight;
      for (int e = 0; e < count; ++e) {
        d_scores_[edges[e].row][own] +=
            Attention<false>::scale() * edges[e].weight * (edges[e].d_weight - mean);
      }
    }
  }

  void scores_backward(Projections d, Projections in, int cells) const {
    for (int h = 0, c = 0; h < kHeads; ++h, c += kHeadWidth) {
      multiply({d.k.from(0, c), d_scores_.from(h * cells), in.q.from(0, c), cells, cells, kHeadWidth});
      multiply<true>({d.q.from(0, c), d_scores_.from(h * cells), in.k.from(0, c), cells, cells, kHeadWidth});
    }
  }

  INLINE void centre(float* row) {
    Vec sum = {};
    for (int c = 0; c < kWidth; c += kLanes) sum += load(row + c);
    const Vec mean = lane_sum(sum) / kDim;
    for (int c = 0; c < kWidth; c += kLanes) store(row + c, unpadded(load(row + c) - mean, c));
  }
};
