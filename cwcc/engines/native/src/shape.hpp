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
