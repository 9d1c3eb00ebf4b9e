// arena.h: the memory of one analysis, which must not come from the program's malloc.
#pragma once

#include <sanitizer/asan_interface.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace coshim::analysis {

// Hands out blocks in powers of two. There is one at a time, so containers need not carry it.
class Arena {
 public:
  explicit Arena(std::span<std::byte> space) : space_(space) { current_ = this; }
  ~Arena() {
    ASAN_UNPOISON_MEMORY_REGION(space_.data(), used_);
    current_ = nullptr;
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  static Arena& current() { return *current_; }

  // The analysis gives up at this point, long before one more step could use the rest.
  bool is_half_full() const { return used_ > space_.size() / 2; }

  void* allocate(size_t size) {
    const int order = order_of(size);
    if (void* block = free_[order]) {
      ASAN_UNPOISON_MEMORY_REGION(block, size_t{1} << order);
      free_[order] = *static_cast<void**>(block);
      return block;
    }
    void* block = space_.data() + used_;
    used_ += size_t{1} << order;
    if (used_ > space_.size()) __builtin_trap();
    return block;
  }

  void release(void* block, size_t size) {
    void*& head = free_[order_of(size)];
    *static_cast<void**>(block) = head;
    head = block;
    ASAN_POISON_MEMORY_REGION(block, size);
  }

 private:
  static int order_of(size_t size) { return size <= 16 ? 4 : std::bit_width(size - 1); }

  static inline Arena* current_ = nullptr;
  std::span<std::byte> space_;
  size_t used_ = 0;
  std::array<void*, 64> free_{};
};

template <typename T>
struct InArena {
  using value_type = T;
  static constexpr size_t kSize = sizeof(std::array<T, 1>);

  InArena() = default;
  template <typename U>
  InArena(const InArena<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(Arena::current().allocate(count * kSize)); }
  void deallocate(T* block, size_t count) { Arena::current().release(block, count * kSize); }
  bool operator==(const InArena&) const = default;
};

template <typename T>
using Vector = std::vector<T, InArena<T>>;
template <typename Key, typename T>
using Map = std::map<Key, T, std::less<>, InArena<std::pair<const Key, T>>>;
template <typename Key>
using Set = std::set<Key, std::less<>, InArena<Key>>;

}  // namespace coshim::analysis
