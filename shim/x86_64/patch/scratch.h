// scratch.h: working memory that comes from the kernel, not from the host's malloc.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>

namespace coshim::patch {

// A list of trivial values with a fixed capacity. Pages cost nothing until they are used.
template <typename T>
class Scratch {
 public:
  explicit Scratch(size_t capacity, int map_flags = 0) : bytes_((capacity + 1) * sizeof(T)) {
    void* memory =
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | map_flags, -1, 0);
    if (memory == MAP_FAILED) return;
    items_ = static_cast<T*>(memory);
    capacity_ = capacity;
  }
  ~Scratch() {
    if (items_ != nullptr) munmap(items_, bytes_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // False if there was no memory, or an item has been dropped for lack of room.
  bool ok() const { return items_ != nullptr && !overflowed_; }

  void push(const T& item) {
    if (size_ < capacity_) {
      items_[size_++] = item;
    } else {
      overflowed_ = true;
    }
  }
  void clear() { size_ = 0; }

  size_t size() const { return size_; }
  std::span<T> items() const { return {items_, size_}; }
  // Anything below the capacity may be indexed, and starts as zero.
  T& operator[](size_t index) const { return items_[index]; }

 private:
  size_t bytes_;
  T* items_ = nullptr;
  size_t capacity_ = 0;
  size_t size_ = 0;
  bool overflowed_ = false;
};

inline constexpr const char* kNoMemory = "there is not enough memory to rewrite libc";

}  // namespace coshim::patch
