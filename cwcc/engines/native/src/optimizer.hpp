// A parameter with its gradient and moments, and the fused update: decay, optimizer and zeroing in one pass.
#pragma once

#include "matmul.hpp"

// What an intervention does to one parameter. Mirrored in binding.py.
enum Kernel : int32_t { kNoKernel, kFreeze, kWeightNoise, kNormCap };
struct Action {
  Kernel kernel;
  float level;  // the noise's deviation, or the cap
  uint32_t name_key;
  const uint32_t* entries;  // laid out as the value: each entry's number from 1, and 0 in the padding
};

struct Parameter {
  int rows = 0, columns = 0;
  bool decayed = false;
  Action action = {};
  Matrix value, gradient, moment1, moment2;
  Matrix transposed;  // for weight matrices: a copy of valueᵀ, which the forward pass multiplies by

  void allocate(Arena& arena, int row_count, int column_count) {
    rows = row_count;
    columns = column_count;
    value = arena.matrix(rows, columns);
    gradient = arena.matrix(rows, columns);
    moment1 = arena.matrix(rows, columns);
    moment2 = arena.matrix(rows, columns);
  }

  void refresh() {
    if (transposed.data) transpose(transposed, value, rows, columns);
  }
};

// One step's coefficients. Mirrored in binding.py.
struct Update {
  float penalty;    // decayed parameters add penalty·θ to their gradient
  float keep;       // and are multiplied by this
  float step_size;  // η, and for Adam η / (1 − β₁ᵗ)
  float beta1;      // or SGD's momentum
  float beta2;
  float one_minus_beta1, one_minus_beta2;  // rounded once, from doubles
  float correction;                        // 1 / √(1 − β₂ᵗ)
  float eps;
  float cautious;  // decayed entries lose this share too, unless the optimizer moves them away from zero
  float clip;      // the largest norm of the whole gradient, or 0 for no limit
  uint32_t noise_keys[2];
};

static double sum_of_squares(Matrix matrix, int rows, int columns) {
  Vec total = {};
  for (int row = 0; row < rows; ++row) {
    Vec sum = {};
    for (int c = 0; c < columns; c += kLanes) sum += load(matrix[row] + c) * load(matrix[row] + c);
    total += sum;
  }
  return lane_sum(total)[0];
}

// The gradient counts `gradient_scale` times, which is how it is clipped.
template <bool kAdam>
static void apply(const Update update, const Parameter p, float gradient_scale) {
  const float cautious = p.decayed ? update.cautious : 0;
  const float penalty = p.decayed ? update.penalty : 0, keep = p.decayed ? update.keep : 1;
  for (int row = 0; row < p.rows; ++row) {
    for (int c = 0; c < p.columns; c += kLanes) {
      const Vec value = load(p.value[row] + c);
      const Vec gradient = gradient_scale * load(p.gradient[row] + c) + penalty * value;
      Vec moment1 = load(p.moment1[row] + c), direction;
      if constexpr (kAdam) {
        moment1 = update.beta1 * moment1 + update.one_minus_beta1 * gradient;
        const Vec moment2 =
            update.beta2 * load(p.moment2[row] + c) + update.one_minus_beta2 * gradient * gradient;
        store(p.moment2[row] + c, moment2);
        direction = moment1 / (square_root(moment2) * update.correction + update.eps);
      } else {
        direction = moment1 = update.beta1 * moment1 + gradient;
      }
      store(p.moment1[row] + c, moment1);
      const Vec kept = direction * value >= 0 ? splat(keep * (1 - cautious)) : splat(keep);
      store(p.value[row] + c, kept * value - update.step_size * direction);
      store(p.gradient[row] + c, Vec{});
    }
  }
}
