// Matrices, and the arena that owns them. All memory is taken when a network is made; a step takes none.
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vectors.hpp"

// A stride that is a large power of two would map a column onto a few cache sets.
constexpr ptrdiff_t stride_for(int columns) { return columns % 128 ? columns : columns + 16; }

// Row-major. Rows are padded to whole vectors, and padding that is read holds zeros.
struct Matrix {
  float* data = nullptr;
  ptrdiff_t stride = 0;
  float* operator[](ptrdiff_t row) const { return data + row * stride; }
  Matrix from(ptrdiff_t row, int column = 0) const { return {(*this)[row] + column, stride}; }
};

// A matrix of kColumns columns. With the stride a constant, a row costs one shift to find.
template <int kColumns>
struct Rows {
  float* data;
  Rows(Matrix matrix) : data(matrix.data) {}
  float* operator[](ptrdiff_t row) const { return data + row * stride_for(kColumns); }
};

INLINE void zero_rows(Matrix matrix, int from, int to) {
  memset(matrix[from], 0, sizeof(float) * matrix.stride * (to - from));
}

// Hands out zeroed arrays from large blocks. On huge pages they are contiguous in physical memory too, which
// spreads them evenly over the cache.
class Arena {
 public:
  bool exhausted() const { return exhausted_; }

  template <typename T>
  T* array(size_t count) {
    const size_t bytes = count * sizeof(T), gap = -used_ % kCacheLine;
    used_ += gap;
    if (used_ + bytes > size_ && !grow(bytes)) return nullptr;
    used_ += bytes;
    return static_cast<T*>(memset(block_ + used_ - bytes, 0, bytes));
  }

  Matrix matrix(int rows, int columns) {
    const ptrdiff_t stride = stride_for(columns);
    return {array<float>(rows * stride), stride};
  }

  void release() {
    while (char* block = block_) {
      memcpy(&block_, block, sizeof block_);
      free(block);
    }
  }

 private:
  static constexpr size_t kCacheLine = 64;
#ifdef CWCC_SEPARATE_ARRAYS  // a block for each array, so that the address sanitizer sees every overrun
  static constexpr size_t kAlignment = kCacheLine, kLeastBlock = 0;
#else
  static constexpr size_t kAlignment = 2 << 20, kLeastBlock = 8 << 20;
#endif
  char* block_ = nullptr;  // each block starts with a pointer to the one before
  size_t size_ = 0, used_ = 0;
  bool exhausted_ = false;

  bool grow(size_t bytes) {
    const size_t size = kCacheLine + (bytes > kLeastBlock ? bytes : kLeastBlock);
    void* block = nullptr;
    exhausted_ = exhausted_ || posix_memalign(&block, kAlignment, size);
    if (exhausted_) return false;
#ifdef MADV_HUGEPAGE
    madvise(block, size, MADV_HUGEPAGE);  // only a hint
#endif
    memcpy(block, &block_, sizeof block_);
    block_ = static_cast<char*>(block);
    size_ = size;
    used_ = kCacheLine;
    return true;
  }
};
