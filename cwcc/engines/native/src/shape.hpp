// The sizes that are fixed at compile time, by -DCWCC_DIM and -DCWCC_HEADS.
//
// Every width is padded to whole vectors, each head on its own. Padded weights start at zero and get zero
// gradients, so they stay zero and any size computes the unpadded model.
#pragma once

#include "vectors.hpp"

constexpr int kDim = CWCC_DIM;
constexpr int kHeads = CWCC_HEADS;
constexpr int kHeadDim = kDim / kHeads;

constexpr int kWidth = padded(kDim);
constexpr int kHeadWidth = padded(kHeadDim);
constexpr int kAttentionWidth = kHeads * kHeadWidth;
constexpr int kHiddenWidth = padded(4 * kDim);

// The folds keep a row of width kWidth for each head, which many heads make too costly.
constexpr bool kMayFold = kHeads <= 8;
// About how many multiply-adds of a matrix product take the time of one along an edge of the tree.
constexpr int kEdgeCost = 4;
