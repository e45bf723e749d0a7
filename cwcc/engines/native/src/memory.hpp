// Matrices, and the arena that owns them. All memory is taken when a network is made; a step takes none.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "vectors.hpp"

// Row-major. Rows are padded to whole vectors, and padding that is read holds zeros.
struct Matrix {
  float* data = nullptr;
  ptrdiff_t stride = 0;
  float* operator[](ptrdiff_t row) const { return data + row * stride; }
};

INLINE void zero_rows(Matrix matrix, int from, int to) {
  memset(matrix[from], 0, sizeof(float) * matrix.stride * (to - from));
}

// Each array is its own zeroed block, so that the address sanitizer sees every overrun.
class Arena {
 public:
  bool exhausted() const { return exhausted_; }

  template <typename T>
  T* array(size_t count) {
    void* block = nullptr;
    const size_t bytes = kCacheLine + count * sizeof(T);
    if (exhausted_ || posix_memalign(&block, kCacheLine, bytes)) {
      exhausted_ = true;
      return nullptr;
    }
    memset(block, 0, bytes);
    *static_cast<void**>(block) = newest_;
    newest_ = block;
    return reinterpret_cast<T*>(static_cast<char*>(block) + kCacheLine);
  }

  // A stride that is a large power of two would map a column onto a few cache sets.
  Matrix matrix(int rows, int columns) {
    const ptrdiff_t stride = columns % 128 ? columns : columns + 16;
    return {array<float>(rows * stride), stride};
  }

  void release() {
    while (void* block = newest_) {
      newest_ = *static_cast<void**>(block);
      free(block);
    }
  }

 private:
  static constexpr size_t kCacheLine = 64;
  void* newest_ = nullptr;  // each block starts with a pointer to the one before
  bool exhausted_ = false;
};
