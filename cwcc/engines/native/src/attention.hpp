// Multi-head attention along the edges of a prefix tree.
#pragma once

#include "layers.hpp"
#include "prefix_tree.hpp"

struct Projections {
  Matrix q, k, v;
};

// Output row r mixes the values on edges first_edge[r] … first_edge[r + 1]. `edges` index the projections.
// Each head has its own columns of the keys and values; with kWholeRows, every head reads all kWidth of them.
template <bool kWholeRows>
struct Attention {
  Projections in;
  Matrix probabilities;  // [head, edge], kept for the backward pass

  // Fills `probabilities`. `scores` is scratch space, [head, edge].
  void weigh(const PrefixTree& tree, Edges edges, int rows, Matrix scores) const {
    dots(scores, in.q, edges.query, in.k, edges.key, tree.first_edge[rows]);
    for (int row = 0; row < rows; ++row) {
      const int first = tree.first_edge[row], count = tree.first_edge[row + 1] - first;
      // This spills zeros onto the next row's edges, which that row then overwrites.
      for (int h = 0; h < kHeads; ++h) softmax(probabilities[h] + first, scores[h] + first, count);
    }
  }

  __attribute__((noinline)) void mix(Matrix mixed, const PrefixTree& tree, Edges edges, int rows) const {
    const Matrix p = probabilities;
    const KeyRows v = in.v;
    for (int row = 0; row < rows; ++row) {
      Vec sums[kVectors] = {};
      for (int e = tree.first_edge[row], end = tree.first_edge[row + 1]; e < end; ++e) {
        const float* value = v[edges.key[e]];
        UNROLL for (int j = 0; j < kVectors; ++j) sums[j] += p[head(j)][e] * load(value + key_column(j));
      }
      UNROLL for (int j = 0; j < kVectors; ++j) store(mixed[row] + j * kLanes, sums[j]);
    }
  }

  // Adds to `d`. With dp = d_mixed·v, a score's gradient is p·(dp − Σ p·dp), and Σ p·dp = d_mixed·mixed.
  // With kWholeRows the keys are the values, and d.k gets the gradients of both.
  __attribute__((noinline)) void backward(Projections d, Matrix d_mixed, Matrix mixed, const PrefixTree& tree,
                                          Edges edges, int rows, Matrix dp) const {
    dots(dp, d_mixed, tree.row_edges.query, in.v, edges.key, tree.first_edge[rows]);
    const Matrix p = probabilities;
    const QueryRows q = in.q;
    const KeyRows k = in.k, d_k = d.k, d_v = d.v;
    for (int row = 0; row < rows; ++row) {
      const int first = tree.first_edge[row], end = tree.first_edge[row + 1], own = edges.query[first];
      Vec query[kVectors], upstream[kVectors], d_query[kVectors] = {}, mean[kHeads] = {};
      UNROLL for (int j = 0; j < kVectors; ++j) {
        query[j] = load(q[own] + j * kLanes);
        upstream[j] = load(d_mixed[row] + j * kLanes);
        mean[head(j)] += upstream[j] * load(mixed[row] + j * kLanes);
      }
      UNROLL for (int h = 0; h < kHeads; ++h) mean[h] = lane_sum(mean[h]) * scale();
      for (int e = first; e < end; ++e) {
        const int key = edges.key[e];
        Vec d_row[kHeadVectors] = {};
        UNROLL for (int h = 0; h < kHeads; ++h) {
          const Vec probability = splat(p[h][e]), d_score = probability * (dp[h][e] - mean[h]);
          UNROLL for (int j = h * kHeadVectors; j < (h + 1) * kHeadVectors; ++j) {
            d_query[j] += d_score * load(k[key] + key_column(j));
            if constexpr (kWholeRows) {
              d_row[j % kHeadVectors] += d_score * query[j];
              d_row[j % kHeadVectors] += probability * upstream[j];
            } else {
              add_to(d_k[key] + j * kLanes, d_score * query[j]);
              add_to(d_v[key] + j * kLanes, probability * upstream[j]);
            }
          }
        }
        UNROLL for (int j = 0; j < kWholeRows * kHeadVectors; ++j) add_to(d_k[key] + j * kLanes, d_row[j]);
      }
      UNROLL for (int j = 0; j < kVectors; ++j) add_to(d.q[own] + j * kLanes, d_query[j]);
    }
  }

  static float scale() { return 1 / sqrtf(kHeadDim); }

 private:
  static constexpr int kSpan = kWholeRows ? kWidth : kHeadWidth;  // the columns of one head
  static constexpr int kHeadVectors = kSpan / kLanes, kVectors = kHeads * kHeadVectors;
  using QueryRows = Rows<kHeads * kSpan>;
  using KeyRows = Rows<kWholeRows ? kSpan : kHeads * kSpan>;
  static constexpr int head(int vector) { return vector / kHeadVectors; }
  static constexpr int key_column(int vector) {
    return (kWholeRows ? vector % kHeadVectors : vector) * kLanes;
  }

  // out[h][e] = scale · a[a_row[e]]·b[b_row[e]] within head h. It runs on to a whole vector of edges, whose
  // stale indices are still in range.
  static __attribute__((noinline)) void dots(Matrix out, QueryRows a, const int32_t* a_row, KeyRows b,
                                             const int32_t* b_row, int count) {
    for (int e = 0; e < count; e += kLanes) {
      for (int h = 0; h < kHeads; ++h) {
        Vec products[kLanes];
        UNROLL for (int i = 0; i < kLanes; ++i) {
          const float* left = a[a_row[e + i]] + h * kSpan;
          const float* right = b[b_row[e + i]] + (kWholeRows ? 0 : h * kSpan);
          products[i] = load(left) * load(right);
          UNROLL for (int c = kLanes; c < kSpan; c += kLanes) products[i] += load(left + c) * load(right + c);
        }
        store(out[h] + e, scale() * lane_sums(products));
      }
    }
  }
};
