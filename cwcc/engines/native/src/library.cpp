// The C interface that binding.py loads.
#include "network.hpp"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Where Python finds a parameter's arrays. Mirrored in binding.py.
struct ParameterView {
  float* arrays[4];  // value, gradient, moment1, moment2
  int64_t rows, stride;
};

EXPORT int32_t cwcc_lanes() { return kLanes; }

EXPORT void cwcc_destroy(Network* network) {
  network->arena.release();
  free(network);
}

// Null if memory ran out.
EXPORT Network* cwcc_create(const Settings* settings) {
  Network* network = static_cast<Network*>(calloc(1, sizeof(Network)));
  if (!network || network->allocate(*settings)) return network;
  cwcc_destroy(network);
  return nullptr;
}

EXPORT void cwcc_bind(Network* network, int32_t index, int32_t decayed, ParameterView* view) {
  Parameter& p = network->parameters[index];
  p.decayed = decayed;
  *view = {{p.value.data, p.gradient.data, p.moment1.data, p.moment2.data}, p.rows, p.value.stride};
}

EXPORT void cwcc_intervene(Network* network, int32_t index, const Action* action) {
  network->parameters[index].action = *action;
}

// Call after writing to the parameters' values.
EXPORT void cwcc_refresh(Network* network) {
  for (int i = 0; i < network->parameter_count; ++i) network->parameters[i].refresh();
}

// `batches` is [steps, size]. With null `updates`, the gradient is left in place and nothing else changes.
EXPORT void cwcc_train(Network* network, const Examples* examples, const int32_t* batches, int32_t steps,
                       int32_t size, const Update* updates, double* losses) {
  const FlushDenormals flush;
  for (ptrdiff_t step = 0; step < steps; ++step) {
    losses[step] = network->accumulate(*examples, batches + step * size, size);
    if (updates) network->update(updates[step]);
  }
}

EXPORT void cwcc_score(Network* network, const Examples* examples, const int32_t* order, int32_t count,
                       double* losses, int32_t* correct) {
  const FlushDenormals flush;
  network->score(*examples, order, count, losses, correct);
}
