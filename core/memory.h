// The runtime's own memory. The program's malloc may be what made the call that we are serving.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace coshim {

// Zeroed pages, or null. The kernel rounds sizes up.
void* map_pages(size_t bytes, int extra_flags = 0);
void unmap_pages(void* pages, size_t bytes);

// A larger allocation is a mapping of its own.
inline constexpr size_t kLargestBlock = size_t{32} << 10;

// Null when memory has run out. Aligned to 16 bytes, and to 64 when the size is a multiple of that.
void* allocate(size_t bytes);
// Takes the size that was asked for. Memory goes back to the system as whole spans fall empty.
void release(void* block, size_t bytes);
// What an allocation of this size really holds: at most an eighth more.
size_t usable_size(size_t bytes);

// Sets address space aside, untouched, for when no more can be mapped: enough for `count` of the largest
// blocks and for a few others. False if it cannot be had.
bool reserve_blocks(size_t count);
// Gives back what is beyond that, or all of it for a count of 0.
void trim_reserve(size_t count);

// For a forked child, whose copy of the allocator may be locked and half updated.
// Blocks from before must not be released afterwards.
void abandon_allocations();
// For a child that keeps its blocks: held across fork.
void lock_allocator();
void unlock_allocator();

// Starts to load the cache. Any address will do.
inline void prefetch_bytes(const void* start, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + offset));
}

template <class T, class... Arguments>
T* create(Arguments&&... arguments) {
  void* block = allocate(sizeof(T));
  return block ? new (block) T(std::forward<Arguments>(arguments)...) : nullptr;
}

template <class T>
void destroy(T* object) {
  object->~T();
  release(object, sizeof(T));
}

// An array of value-initialised elements that lasts as long as its scope.
template <class T>
class Array {
 public:
  explicit Array(size_t count) : count_(count), items_(static_cast<T*>(allocate(count * sizeof(T)))) {
    for (T& item : *this) new (&item) T();
  }
  Array(const Array&) = delete;
  ~Array() {
    for (T& item : *this) item.~T();
    release(items_, count_ * sizeof(T));
  }

  explicit operator bool() const { return items_ != nullptr; }
  T& operator[](size_t index) const { return items_[index]; }
  T* begin() const { return items_; }
  T* end() const { return items_ ? items_ + count_ : nullptr; }

 private:
  size_t count_;
  T* items_;
};

}  // namespace coshim
