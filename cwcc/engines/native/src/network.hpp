// The whole Transformer: its parameters, a batch's gradient, an update, and evaluation.
#pragma once

#include "block.hpp"
#include "interventions.hpp"

// Mirrored in binding.py.
struct Settings {
  int32_t depth, vocabulary, positions, causal, attention_bias, tied_head, adam;
};

class Network {
 public:
  Arena arena;
  Parameter* parameters = nullptr;  // in the order of cwcc.spec.weights.parameter_shapes
  int parameter_count = 0;

  // False if memory ran out.
  bool allocate(const Settings& settings) {
    settings_ = settings;
    tree_.allocate(arena, settings.positions, settings.causal);
    parameters = arena.array<Parameter>(16 * settings.depth + 5);
    blocks_ = arena.array<Block>(settings.depth);
    if (arena.exhausted()) return false;

    const int classes = padded(settings.vocabulary), rows = tree_.row_capacity;
    const bool bias = settings.attention_bias;
    token_ = parameter(classes, kWidth);
    position_ = parameter(settings.positions, kWidth);
    for (int i = 0; i < settings.depth; ++i) {
      Block& block = blocks_[i];
      block.first = i == 0;
      block.last = i == settings.depth - 1;
      block.norm1 = norm();
      block.q = linear(parameter(kAttentionWidth, kWidth), bias);
      block.k = linear(parameter(kAttentionWidth, kWidth), bias);
      block.v = linear(parameter(kAttentionWidth, kWidth), bias);
      block.o = linear(parameter(kWidth, kAttentionWidth), bias);
      block.norm2 = norm();
      block.up = linear(parameter(kHiddenWidth, kWidth), true);
      block.down = linear(parameter(kWidth, kHiddenWidth), true);
      block.allocate(arena, tree_);
    }
    norm_ = norm();
    head_ = linear(settings.tied_head ? token_ : parameter(classes, kWidth), false);

    scratch_.allocate(arena, tree_);
    Matrix* by_dim[] = {&embedded_, &normed_, &d_stream_, &d_cells_};
    for (Matrix* matrix : by_dim) *matrix = arena.matrix(rows, kWidth);
    logits_ = arena.matrix(rows, classes);
    d_logits_ = arena.matrix(rows, classes);
    softmaxes_ = arena.array<Softmax>(rows);
    return !arena.exhausted();
  }

  // Adds the gradient of the batch's loss, the mean over its answer tokens, and returns that loss.
  double accumulate(const Examples& examples, const int32_t* batch, int size) {
    int64_t answer_tokens = 0;
    for (int i = 0; i < size; ++i) {
      answer_tokens +=
          examples.offsets[batch[i] + 1] - examples.offsets[batch[i]] - examples.prompts[batch[i]];
    }
    const float share = 1 / static_cast<float>(answer_tokens);
    double loss = 0;
    for (int done = 0; done < size;) {
      done += tree_.build(examples, batch + done, size - done);
      forward(true, share);
      for (int t = 0; t < tree_.target_count; ++t) {
        const Target& target = tree_.targets[t];
        loss += cross_entropy(target);
        d_logits_[target.row][target.token] -= share;
      }
      backward();
    }
    return loss / static_cast<double>(answer_tokens);
  }

  // Uses up the gradient, and leaves it zero.
  void update(const Update& coefficients) {
    const float scale = coefficients.clip ? clipping(coefficients.clip) : 1;
    for (int i = 0; i < parameter_count; ++i) {
      Parameter& p = parameters[i];
      if (p.action.kernel == kFreeze) {
        zero_rows(p.gradient, 0, p.rows);
        continue;
      }
      settings_.adam ? apply<true>(coefficients, p, scale) : apply<false>(coefficients, p, scale);
      if (p.action.kernel == kWeightNoise) add_noise(p, coefficients.noise_keys);
      if (p.action.kernel == kNormCap) cap_norm(p);
      p.refresh();
    }
  }

  // Adds each example's summed loss, and its number of tokens predicted rightly, at its own index.
  void score(const Examples& examples, const int32_t* order, int count, double* losses, int32_t* correct) {
    for (int done = 0; done < count;) {
      done += tree_.build(examples, order + done, count - done);
      forward(false, 1);
      for (int t = 0; t < tree_.target_count; ++t) {
        const Target& target = tree_.targets[t];
        const float loss = cross_entropy(target);
        losses[target.example] += loss;
        correct[target.example] += isfinite(loss) && is_first_maximum(target);
      }
    }
  }

 private:
  Settings settings_;
  PrefixTree tree_;
  Scratch scratch_;
  Parameter *token_, *position_;
  Block* blocks_;
  Norm norm_;
  Linear head_;
  Matrix embedded_, normed_, logits_, d_logits_, d_stream_, d_cells_;
  Softmax* softmaxes_;

  // The factor that brings the gradient's norm down to `limit`, as in torch's clip_grad_norm_.
  float clipping(float limit) const {
    double total = 0;
    for (int i = 0; i < parameter_count; ++i) {
      const Parameter& p = parameters[i];
      if (p.action.kernel != kFreeze) total += sum_of_squares(p.gradient, p.rows, p.columns);
    }
    const float factor = limit / (static_cast<float>(sqrt(total)) + 1e-6f);
    return factor > 1 ? 1 : factor;
  }

  Parameter* parameter(int rows, int columns) {
    parameters[parameter_count].allocate(arena, rows, columns);
    return &parameters[parameter_count++];
  }

  Linear linear(Parameter* weight, bool bias) {
    weight->transposed = arena.matrix(weight->columns, weight->rows);
    return {weight, bias ? parameter(1, weight->rows) : nullptr};
  }

  Norm norm() {
    const int rows = tree_.row_capacity;
    return {parameter(1, kWidth), parameter(1, kWidth), arena.array<float>(rows), arena.array<float>(rows)};
  }

  Matrix input_of(int block) const { return block ? blocks_[block - 1].output : embedded_; }

  // Leaves share · (a row's number of targets) · softmax in d_logits_: the gradient, less the targets' part.
  void forward(bool training, float share) {
    for (int cell = 0; cell < tree_.cells; ++cell) {
      memcpy(embedded_[cell], token_->value[tree_.cell_token[cell]], kWidth * sizeof(float));
      add_row(embedded_[cell], position_->value[tree_.cell_position[cell]]);
    }
    for (int i = 0; i < settings_.depth; ++i) blocks_[i].forward(input_of(i), tree_, scratch_, training);
    norm_.forward(normed_, input_of(settings_.depth), tree_.scored);
    head_.forward(logits_, normed_, tree_.scored);
    for (int row = 0; row < tree_.scored; ++row) {
      const float weight = share * static_cast<float>(tree_.weight[row]);
      softmaxes_[row] = softmax(d_logits_[row], logits_[row], settings_.vocabulary, weight);
    }
  }

  void backward() {
    head_.backward(scratch_.d_normed, d_logits_, normed_, tree_.scored);
    zero_rows(d_stream_, 0, tree_.scored);
    norm_.backward(d_stream_, scratch_.d_normed, input_of(settings_.depth), tree_.scored);
    for (int i = settings_.depth - 1; i >= 0; --i) {
      blocks_[i].backward(d_stream_, d_cells_, input_of(i), tree_, scratch_);
    }
    for (int cell = 0; cell < tree_.cells; ++cell) {
      add_row(token_->gradient[tree_.cell_token[cell]], d_cells_[cell]);
      add_row(position_->gradient[tree_.cell_position[cell]], d_cells_[cell]);
    }
  }

  float cross_entropy(const Target& target) const {
    const Softmax& row = softmaxes_[target.row];
    return row.top - logits_[target.row][target.token] + logf(row.total);
  }

  // A tie goes to the lowest token, as in torch.argmax.
  bool is_first_maximum(const Target& target) const {
    const float* logits = logits_[target.row];
    const float top = softmaxes_[target.row].top;
    if (logits[target.token] != top) return false;
    int first = 0;
    while (logits[first] != top) ++first;
    return first == target.token;
  }
};
