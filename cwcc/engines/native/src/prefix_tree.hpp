// Examples as a tree of their prefixes. The network computes one row for each node, and nothing is padded.
//
// With the causal mask, examples that share a prefix share its activations. Without it, each token of the
// input attends to the whole input, so only examples with the same input share any.
#pragma once

#include "memory.hpp"

// As cwcc.tasks.Examples. Mirrored in binding.py.
struct Examples {
  const int32_t* tokens;
  const int64_t* offsets;
  const int32_t* prompts;
};

// A row has one edge for each row that it attends to. Edge e joins query[e] to key[e].
struct Edges {
  int32_t *query, *key;
};

struct Target {
  int32_t row, token, example;
};

// Holds as many examples as fit a fixed budget, which keeps activations in cache and bounds memory.
class PrefixTree {
 public:
  int row_capacity, edge_capacity;

  // Rows with a loss come first, so that the last layer simply stops after `scored` rows.
  int rows, scored;
  int32_t* first_edge;  // [rows + 1]
  Edges row_edges;
  int32_t* weight;  // [scored]: how many targets each row has

  // Before its first attention a row depends on its token and position alone. Each such pair is a cell.
  int cells;
  int32_t *cell_of_row, *cell_token, *cell_position;
  Edges cell_edges;

  int target_count;
  Target* targets;

  void allocate(Arena& arena, int positions, bool causal) {
    causal_ = causal;
    const int longest_edges = edges_of(positions, causal ? 0 : positions);
    row_capacity = padded(positions > kRowBudget ? positions : kRowBudget);
    edge_capacity = row_capacity * (positions < kEdgesPerRow ? positions : kEdgesPerRow);
    if (edge_capacity < longest_edges) edge_capacity = longest_edges;
    for (slot_count_ = 1; slot_count_ < 4 * row_capacity;) slot_count_ *= 2;

    int32_t** by_row[] = {&first_edge,    &weight, &cell_of_row, &cell_token,
                          &cell_position, &path_,  &cell_path_};
    for (int32_t** array : by_row) *array = arena.array<int32_t>(row_capacity + kLanes);
    int32_t** by_edge[] = {&row_edges.query, &row_edges.key, &cell_edges.query, &cell_edges.key};
    for (int32_t** array : by_edge) *array = arena.array<int32_t>(edge_capacity + kLanes);
    targets = arena.array<Target>(2 * row_capacity);
    nodes_ = arena.array<Node>(row_capacity);
    slots_ = arena.array<int32_t>(slot_count_);
  }

  // Takes examples from `order` while they fit, at least one, and returns how many.
  // Any order is right; one in which equal prefixes are neighbours shares the most.
  int build(const Examples& examples, const int32_t* order, int count) {
    const int taken = grow(examples, order, count);
    number_rows();
    connect();
    return taken;
  }

  // The row of the nth node in depth-first order.
  int depth_first(int n) const { return nodes_[n].row; }

  // Whether `count` nodes from the nth on attend to the same rows, as those of an unmasked input do.
  bool same_keys(int n, int count) const { return nodes_[n].position + count <= nodes_[n].keys; }

 private:
  static constexpr int kRowBudget = 384, kEdgesPerRow = 64;

  // Nodes are in depth-first order.
  struct Node {
    int32_t token, position, keys, targets, row;  // it attends to the first `keys` positions
  };
  Node* nodes_;
  int32_t *path_, *cell_path_, *slots_;
  int slot_count_;
  bool causal_;

  // The edges of `length` rows, of which the first `open` all attend to each other.
  static int edges_of(int length, int open) { return (length * (length + 1) + open * (open - 1)) / 2; }

  int grow(const Examples& examples, const int32_t* order, int count) {
    rows = target_count = 0;
    int edges = 0, path_length = 0, path_open = 0, taken = 0;
    for (; taken < count; ++taken) {
      const int32_t example = order[taken];
      const int32_t* tokens = examples.tokens + examples.offsets[example];
      const int length = static_cast<int>(examples.offsets[example + 1] - examples.offsets[example]) - 1;
      const int first_scored = examples.prompts[example] - 1, open = causal_ ? 0 : first_scored + 1;
      int shared = 0;
      while (shared < length && shared < path_length && nodes_[path_[shared]].token == tokens[shared])
        ++shared;
      if (shared < open || open != path_open) shared = 0;

      edges += edges_of(length, open) - (shared ? edges_of(shared, open) : 0);
      if (rows + length - shared > row_capacity || edges > edge_capacity ||
          target_count + length - first_scored > 2 * row_capacity) {
        break;
      }
      for (int position = shared; position < length; ++position) {
        nodes_[path_[position] = rows++] = {tokens[position], position, position < open ? open : position + 1,
                                            0, 0};
      }
      for (int position = first_scored; position < length; ++position) {
        ++nodes_[path_[position]].targets;
        targets[target_count++] = {path_[position], tokens[position + 1], example};
      }
      path_length = length;
      path_open = open;
    }
    return taken;
  }

  void number_rows() {
    scored = cells = 0;
    for (int n = 0; n < rows; ++n) scored += nodes_[n].targets > 0;
    memset(slots_, -1, slot_count_ * sizeof(int32_t));
    for (int n = 0, next_scored = 0, next_plain = scored; n < rows; ++n) {
      Node& node = nodes_[n];
      node.row = node.targets ? next_scored++ : next_plain++;
      weight[node.row] = node.targets;
      cell_of_row[node.row] = cell(node.token, node.position);
      first_edge[node.row + 1] = node.keys;
    }
    for (int row = 0; row < rows; ++row) first_edge[row + 1] += first_edge[row];
    for (int t = 0; t < target_count; ++t) targets[t].row = nodes_[targets[t].row].row;
  }

  int32_t cell(int32_t token, int32_t position) {
    for (uint32_t hash = (token * 2654435761u + position * 2246822519u) >> 12;; ++hash) {
      int32_t& slot = slots_[hash & (slot_count_ - 1)];
      if (slot < 0) {
        cell_token[cells] = token;
        cell_position[cells] = position;
        return slot = cells++;
      }
      if (cell_token[slot] == token && cell_position[slot] == position) return slot;
    }
  }

  void connect() {
    for (int n = 0; n < rows; ++n) {
      const int32_t row = nodes_[n].row, own_cell = cell_of_row[row];
      const int first = first_edge[row], own = nodes_[n].position, keys = nodes_[n].keys;
      for (int position = own; position < keys; ++position) {  // the rest of an input follows at once
        path_[position] = nodes_[n + position - own].row;
        cell_path_[position] = cell_of_row[path_[position]];
      }
      for (int position = 0; position < keys; ++position) {
        row_edges.query[first + position] = row;
        row_edges.key[first + position] = path_[position];
        cell_edges.query[first + position] = own_cell;
        cell_edges.key[first + position] = cell_path_[position];
      }
    }
  }
};
