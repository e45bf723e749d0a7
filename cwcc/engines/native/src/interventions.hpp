// What interventions do to a parameter after its update. cwcc/spec/interventions.py defines them.
#pragma once

#include "optimizer.hpp"

static void cap_norm(const Parameter& p) {
  const float norm = static_cast<float>(sqrt(sum_of_squares(p.value, p.rows, p.columns)));
  if (!(norm > p.action.level)) return;
  const float factor = p.action.level / norm;
  for (int row = 0; row < p.rows; ++row) {
    for (int c = 0; c < p.columns; c += kLanes) store(p.value[row] + c, factor * load(p.value[row] + c));
  }
}

// MurmurHash3's finalizer.
INLINE Bits scramble(Bits x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

// The top 23 bits as a number in (0, 1).
INLINE Vec uniform(Bits word) { return (__builtin_convertvector((Ints)(word >> 9), Vec) + 0.5f) * 0x1p-23f; }

// ln x, to about 1e-7. With x = 2ⁿ·m and m in [√½, √2), ln m = 2·artanh((m − 1) / (m + 1)).
INLINE Vec logarithm(Vec x) {
  const Ints n = ((Ints)x - 0x3f3504f3) >> 23;
  const Vec m = (Vec)((Bits)x - ((Bits)n << 23)), z = (m - 1) / (m + 1), square = z * z;
  const Vec series = ((square * (2.0f / 7) + 2.0f / 5) * square + 2.0f / 3) * square + 2;
  return __builtin_convertvector(n, Vec) * 0.69314718f + z * series;
}

// cos(πx) for x in [0, 1], as the Taylor series of sin(π(½ − x)).
INLINE Vec cos_pi(Vec x) {
  const Vec angle = 3.14159265f * (0.5f - x), square = angle * angle;
  Vec series = square * (-1.0f / 39916800) + 1.0f / 362880;
  series = series * square - 1.0f / 5040;
  series = series * square + 1.0f / 120;
  series = series * square - 1.0f / 6;
  return angle * (series * square + 1);
}

// The same numbers as cwcc.streams.weight_noise.
static void add_noise(const Parameter p, const uint32_t* keys) {
  const uint32_t first = keys[0], second = keys[1];
  for (int row = 0; row < p.rows; ++row) {
    for (int c = 0; c < p.columns; c += kLanes) {
      Bits entry;
      memcpy(&entry, p.action.entries + row * p.value.stride + c, sizeof entry);
      const Bits radial = scramble(scramble(entry + first) ^ (second ^ p.action.name_key));
      const Vec noise =
          square_root(-2 * logarithm(uniform(radial))) * cos_pi(uniform(scramble(radial + second)));
      add_to(p.value[row] + c, entry != 0 ? p.action.level * noise : Vec{});
    }
  }
}
