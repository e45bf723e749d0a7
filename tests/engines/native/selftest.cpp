// Checks the kernels against plain loops and libm, then trains on ragged sequences and prints each loss.
// test_builds.py runs it under the sanitizers, and compares the losses between instruction sets.
#include <stdio.h>

#include "library.cpp"

#define CHECK(condition)                                    \
  if (!(condition)) {                                       \
    fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
    exit(1);                                                \
  }

static uint32_t draw(uint32_t below) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return static_cast<uint32_t>(state >> 33) % below;
}

static void fill(Matrix matrix, int rows, int columns, float scale) {
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) matrix[i][j] = scale * (static_cast<float>(draw(2001)) / 1000 - 1);
  }
}

static void check_products() {
  for (int rows = 1; rows <= 17; ++rows) {
    for (int columns = 16; columns <= 128; columns += 16) {
      Arena arena;
      const int depth = 1 + draw(9);
      const Matrix a = arena.matrix(rows, depth), a_t = arena.matrix(depth, rows);
      const Matrix b = arena.matrix(depth, columns), bias = arena.matrix(1, columns);
      const Matrix extra = arena.matrix(rows, columns);
      const Matrix plain = arena.matrix(rows, columns), full = arena.matrix(rows, columns);
      fill(a, rows, depth, 1);
      fill(b, depth, columns, 1);
      fill(bias, 1, columns, 1);
      fill(extra, rows, columns, 1);
      for (int i = 0; i < rows * depth; ++i) a_t[i % depth][i / depth] = a[i / depth][i % depth];
      multiply<true>({plain, a_t, b, rows, depth, columns});
      multiply({full, a, b, rows, depth, columns, bias.data, extra, extra});
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < columns; ++j) {
          double sum = 0;
          for (int k = 0; k < depth; ++k) sum += a[i][k] * b[k][j];
          CHECK(fabs(plain[i][j] - sum) < 1e-5);
          CHECK(fabs(full[i][j] - (sum + bias[0][j] + extra[i][j]) * extra[i][j]) < 1e-5);
        }
      }
      arena.release();
    }
  }
}

static void check_functions() {
  for (float x = 0; x > -87; x -= 0.013f) CHECK(fabs(exp_negative(splat(x))[0] / exp(double{x}) - 1) < 3e-7);
  CHECK(isnan(exp_negative(splat(NAN))[0]));

  float values[kHiddenWidth] = {}, slopes[kHiddenWidth];
  for (float point = -20; point < 20; point += 0.0137f) {
    values[0] = point;
    gelu<true>({values, 0}, {slopes, 0}, 1);
    const double x = point, cdf = erfc(-x / sqrt(2.0)) / 2;
    CHECK(fabs(values[0] - x * cdf) <= 4e-7 * fabs(x));
    CHECK(fabs(slopes[0] - cdf - x * exp(-x * x / 2) / sqrt(2 * M_PI)) < 4e-7);
  }
}

// Random weights in every unpadded entry. Heads are padded one by one, so those rows and columns have gaps.
static void initialise(Network* network, const Settings& settings) {
  enum Axis { kOne, kTokens, kPositions, kModel, kByHead, kHidden };
  const int sizes[] = {1, settings.vocabulary, settings.positions, kDim, kDim, 4 * kDim};
  Parameter* next = network->parameters;
  const auto draw_next = [&](Axis rows, Axis columns) {
    const auto place = [](Axis axis, int i) {
      return axis == kByHead ? i / kHeadDim * kHeadWidth + i % kHeadDim : i;
    };
    for (int i = 0; i < sizes[rows]; ++i) {
      for (int j = 0; j < sizes[columns]; ++j) {
        fill({next->value[place(rows, i)] + place(columns, j), 0}, 1, 1, rows == kOne ? 1 : 0.3f);
      }
    }
    (next++)->decayed = rows != kOne;
  };
  const Axis block[][2] = {{kOne, kModel},    {kOne, kModel},    {kByHead, kModel}, {kByHead, kModel},
                           {kByHead, kModel}, {kModel, kByHead}, {kOne, kModel},    {kOne, kModel},
                           {kHidden, kModel}, {kOne, kHidden},   {kModel, kHidden}, {kOne, kModel}};
  draw_next(kTokens, kModel);
  draw_next(kPositions, kModel);
  for (int layer = 0; layer < settings.depth; ++layer) {
    for (const auto& axes : block) draw_next(axes[0], axes[1]);
  }
  draw_next(kOne, kModel);
  draw_next(kOne, kModel);
  if (!settings.tied_head) draw_next(kTokens, kModel);
  CHECK(next == network->parameters + network->parameter_count);
  cwcc_refresh(network);
}

// The first example is as long as the model allows. The rest are drawn, and share many prefixes.
static void train(const Settings& settings, int count, int usual_length) {
  Arena arena;
  int32_t* tokens = arena.array<int32_t>(count * (settings.positions + 1));
  int32_t *prompts = arena.array<int32_t>(count), *batch = arena.array<int32_t>(count);
  int64_t* offsets = arena.array<int64_t>(count + 1);
  for (int i = 0; i < count; ++i) {
    const int length = 1 + (i ? 1 + draw(usual_length) : settings.positions);
    for (int t = 0; t < length; ++t) tokens[offsets[i] + t] = draw(t < 2 ? 2 : settings.vocabulary);
    offsets[i + 1] = offsets[i] + length;
    prompts[i] = 1 + draw(length - 1);
    batch[i] = i;
  }
  const Examples examples = {tokens, offsets, prompts};
  const Update update = {0.01f, 0.999f, 0.003f, 0.9f, 0.98f, 0.1f, 0.02f, 1, 1e-6f, 0, 2, {5, 7}};

  Network* network = cwcc_create(&settings);
  CHECK(network);
  initialise(network, settings);
  double losses[3];
  for (double& loss : losses) {
    cwcc_train(network, &examples, batch, 1, count, &update, &loss);
    printf("%.9f\n", loss);
  }
  CHECK(losses[2] < losses[0]);
  double* scores = arena.array<double>(count);
  cwcc_score(network, &examples, batch, count, scores, arena.array<int32_t>(count));
  printf("%.9f\n", scores[0]);
  cwcc_destroy(network);
  arena.release();
}

int main() {
  check_products();
  check_functions();
  train({/*depth*/ 2, /*vocabulary*/ 19, /*positions*/ 40, /*causal*/ 1, /*bias*/ 0, /*tied*/ 0, /*adam*/ 1},
        30, 40);
  train({3, 5, 1, 1, 0, 1, 0}, 900, 1);   // more targets than one tree holds
  train({1, 33, 400, 0, 0, 0, 1}, 4, 9);  // one example fills every row
  train({2, 3, 5, 0, 0, 0, 1}, 300, 5);   // few cells and few scored rows, so both folds pay
}
