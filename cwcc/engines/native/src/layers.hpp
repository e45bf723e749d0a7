// The layers that act on each row alone. Backward passes add to the parameters' gradients.
#pragma once

#include "optimizer.hpp"
#include "shape.hpp"

INLINE void add_row(float* to, const float* from) {
  UNROLL for (int c = 0; c < kWidth; c += kLanes) add_to(to + c, load(from + c));
}

// The vector at `column` of a row of width kWidth, with its padding set to zero.
INLINE Vec unpadded(Vec x, int column) { return column + kLanes <= kDim ? x : first_lanes(x, kDim - column); }

// A weight matrix W [outputs, inputs], or one head's part of it, with its three products.
struct Weights {
  Matrix value, transposed, gradient;
  int outputs, inputs;

  // y = x·Wᵀ + bias + plus
  void apply(Matrix y, Matrix x, int rows, const float* bias = nullptr, Matrix plus = {}) const {
    multiply({y, x, transposed, rows, inputs, outputs, bias, plus});
  }

  // dx = (dy·W + plus) ⊙ times
  void pull_back(Matrix dx, Matrix dy, int rows, Matrix plus = {}, Matrix times = {}) const {
    multiply({dx, dy, value, rows, outputs, inputs, nullptr, plus, times});
  }

  // dW += dyᵀ·x
  void add_gradient(Matrix dy, Matrix x, int rows) const {
    multiply<true>({gradient, dy, x, outputs, rows, inputs, nullptr, gradient});
  }
};

// y = x·Wᵀ + b
struct Linear {
  Parameter* weight;
  Parameter* bias;  // or null

  Weights weights() const { return part(0, weight->rows, 0, weight->columns); }
  Weights outputs_of(int head) const { return part(head * kHeadWidth, kHeadWidth, 0, weight->columns); }
  Weights inputs_of(int head) const { return part(0, weight->rows, head * kHeadWidth, kHeadWidth); }

  void forward(Matrix y, Matrix x, int rows, Matrix residual = {}) const {
    weights().apply(y, x, rows, bias ? bias->value.data : nullptr, residual);
  }

  // dx = (dy·W + plus) ⊙ times
  void backward(Matrix dx, Matrix dy, Matrix x, int rows, Matrix plus = {}, Matrix times = {}) const {
    weights().add_gradient(dy, x, rows);
    add_bias_gradient(dy, rows);
    weights().pull_back(dx, dy, rows, plus, times);
  }

  void add_bias_gradient(Matrix dy, int rows) const {
    if (bias) add_column_sums(bias->gradient.data, dy, rows, weight->rows);
  }

 private:
  Weights part(int row, int rows, int column, int columns) const {
    const Parameter& w = *weight;
    return {w.value.from(row, column), w.transposed.from(column, row), w.gradient.from(row, column), rows,
            columns};
  }

  template <int kVectors = 4>
  static void add_column_sums(float* to, Matrix from, int rows, int columns, int c = 0) {
    for (; c + kVectors * kLanes <= columns; c += kVectors * kLanes) {
      Vec sums[kVectors] = {};
      for (int row = 0; row < rows; ++row) {
        UNROLL for (int j = 0; j < kVectors; ++j) sums[j] += load(from[row] + c + j * kLanes);
      }
      UNROLL for (int j = 0; j < kVectors; ++j) add_to(to + c + j * kLanes, sums[j]);
    }
    if constexpr (kVectors > 1) add_column_sums<kVectors / 2>(to, from, rows, columns, c);
  }
};

// Layer norm. Rows go kLanes at a time, so that their statistics fill one vector; buffers have the room.
struct Norm {
  static constexpr float kEpsilon = 1e-5f;
  Parameter *gain, *bias;
  float *mean, *scale;  // for each row, kept for the backward pass: x̂ = (x − mean)·scale

  void forward(Matrix y, Matrix x, int rows) const {
    const float *g = gain->value.data, *b = bias->value.data;
    for (int first = 0; first < rows; first += kLanes) {
      Vec sums[kLanes];
      UNROLL for (int i = 0; i < kLanes; ++i) {
        sums[i] = load(x[first + i]);
        for (int c = kLanes; c < kWidth; c += kLanes) sums[i] += load(x[first + i] + c);
      }
      store(mean + first, lane_sums(sums) / kDim);
      UNROLL for (int i = 0; i < kLanes; ++i) {
        sums[i] = Vec{};
        for (int c = 0; c < kWidth; c += kLanes) {
          const Vec centred = unpadded(load(x[first + i] + c) - mean[first + i], c);
          sums[i] += centred * centred;
        }
      }
      store(scale + first, 1 / square_root(lane_sums(sums) / kDim + kEpsilon));
    }
    for (int row = 0; row < rows; ++row) {
      const float centre = mean[row], factor = scale[row];
      UNROLL for (int c = 0; c < kWidth; c += kLanes) {
        store(y[row] + c, (load(x[row] + c) - centre) * factor * load(g + c) + load(b + c));
      }
    }
  }

  // dx += scale · (u − mean(u) − x̂·mean(u·x̂)), with u = dy·gain
  void backward(Matrix dx, Matrix dy, Matrix x, int rows) const {
    constexpr int kVectors = kWidth / kLanes;
    const float* g = gain->value.data;
    Vec d_gain[kVectors] = {}, d_bias[kVectors] = {};
    for (int row = 0; row < rows; ++row) {
      const float centre = mean[row], factor = scale[row];
      Vec normal[kVectors], u[kVectors], sum = {}, dot = {};
      UNROLL for (int j = 0; j < kVectors; ++j) {
        const Vec upstream = load(dy[row] + j * kLanes);
        normal[j] = (load(x[row] + j * kLanes) - centre) * factor;
        d_gain[j] += upstream * normal[j];
        d_bias[j] += upstream;
        u[j] = upstream * load(g + j * kLanes);
        sum += u[j];
        dot += u[j] * normal[j];
      }
      sum = lane_sum(sum) * (1.0f / kDim);
      dot = lane_sum(dot) * (1.0f / kDim);
      UNROLL for (int j = 0; j < kVectors; ++j) {
        add_to(dx[row] + j * kLanes, unpadded(factor * (u[j] - sum - normal[j] * dot), j * kLanes));
      }
    }
    for (int j = 0; j < kVectors; ++j) {
      add_to(gain->gradient.data + j * kLanes, d_gain[j]);
      add_to(bias->gradient.data + j * kLanes, d_bias[j]);
    }
  }
};

// Exact GELU in place, x·Φ(x), and if asked its slope Φ(x) + x·φ(x).
// Φ is Abramowitz and Stegun's 7.1.26, within 1e-7. It shares its exponential with φ.
template <bool kWithSlope>
static void gelu(Matrix hidden, Matrix slope, int rows) {
  constexpr int kGroup = kHiddenWidth % (4 * kLanes) ? 1 : 4;  // independent chains hide each other's latency
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < kHiddenWidth; c += kGroup * kLanes) {
      Vec x[kGroup], t[kGroup], bell[kGroup], tail[kGroup];
#define EACH UNROLL for (int j = 0; j < kGroup; ++j)
      EACH x[j] = load(hidden[row] + c + j * kLanes);
      if (kWithSlope) EACH __builtin_prefetch(slope[row + 2] + c + j * kLanes, 1);
      EACH t[j] = 1 / (1 + (0.3275911f * 0.70710678f) * (Vec)((Bits)x[j] & 0x7fffffff));
      EACH bell[j] = exp_negative(-0.5f * x[j] * x[j]);
      EACH tail[j] = (0.5f * 1.061405429f) * t[j] - 0.5f * 1.453152027f;
      EACH tail[j] = tail[j] * t[j] + 0.5f * 1.421413741f;
      EACH tail[j] = tail[j] * t[j] - 0.5f * 0.284496736f;
      EACH tail[j] = tail[j] * t[j] + 0.5f * 0.254829592f;
      EACH {
        const Vec outer = tail[j] * t[j] * bell[j];  // Φ(−|x|)
        const Vec cdf = x[j] < 0 ? outer : 1 - outer;
        store(hidden[row] + c + j * kLanes, x[j] * cdf);
        if (kWithSlope) store(slope[row] + c + j * kLanes, cdf + 0.39894228f * x[j] * bell[j]);
      }
    }
  }
}

// With no `slope`, as in evaluation, none is computed.
INLINE void activate(Matrix hidden, Matrix slope, int first, int rows) {
  if (slope.data) return gelu<true>(hidden.from(first), slope.from(first), rows);
  gelu<false>(hidden.from(first), slope, rows);
}

struct Softmax {
  float top, total;  // log Σ eˣ = top + log(total)
};

// to = weight · softmax(from[0 … count)), and zeros up to the next whole vector. The two may be one array.
INLINE Softmax softmax(float* to, const float* from, int count, float weight = 1) {
  if (count <= kLanes) {  // the same sums as below, in registers
    const Vec x = load(from), top = lane_max(first_lanes(x, count, -INFINITY));
    const Vec term = first_lanes(exp_negative(x - top), count), total = lane_sum(term);
    store(to, term * (weight / total));
    return {top[0], total[0]};
  }
  Vec top = splat(-INFINITY), total = {};
  for (int i = 0; i < count; i += kLanes)
    top = larger(top, first_lanes(load(from + i), count - i, -INFINITY));
  top = lane_max(top);
  for (int i = 0; i < count; i += kLanes) {
    const Vec term = first_lanes(exp_negative(load(from + i) - top), count - i);
    store(to + i, term);
    total += term;
  }
  total = lane_sum(total);
  const Vec factor = weight / total;
  for (int i = 0; i < count; i += kLanes) store(to + i, load(to + i) * factor);
  return {top[0], total[0]};
}
