// Multiply-adds on registers alone, in enough independent chains to fill every unit.
#include "vectors.hpp"

constexpr int kChains = 12;

// Returns the number of floating-point operations done.
extern "C" __attribute__((visibility("default"))) double multiply_add(int64_t rounds, float* sink) {
  Vec chains[kChains], total = {};
  UNROLL for (int i = 0; i < kChains; ++i) chains[i] = splat(*sink + static_cast<float>(i));
  for (int64_t round = 0; round < rounds; ++round) {
    UNROLL for (int i = 0; i < kChains; ++i) chains[i] = chains[i] * 0.999f + 0.001f;
  }
  UNROLL for (int i = 0; i < kChains; ++i) total += chains[i];
  *sink = lane_sum(total)[0];
  return 2.0 * kLanes * kChains * static_cast<double>(rounds);
}
