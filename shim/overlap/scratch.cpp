#include "shim/overlap/scratch.h"

#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/memory.h"

namespace coshim::overlap {
namespace {

// Memory is compared by the page first, and pages that differ by the piece.
constexpr size_t kPiece = 128;
constexpr size_t kPage = 4096;

// In a copy, each of these is followed by its bytes.
struct Header {
  char* address;
  size_t size;
};

// The Itanium C++ ABI's __cxa_eh_globals.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};

template <class Function>
Function* look_up(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (!function) dlerror();  // The program must not find our message.
  return reinterpret_cast<Function*>(function);
}

void* find_exception_state() {
  auto* get = look_up<void*()>("__cxa_get_globals");
  return get ? get() : nullptr;
}

// fprintf and system chain records on the stack to a word in the thread's block, which longjmp and
// pthread_exit follow. Pushing one shows which word.
void* find_cleanup_list() {
  constexpr size_t kWordsSearched = 128;
  auto* push = look_up<void(_pthread_cleanup_buffer*, void (*)(void*), void*)>("_pthread_cleanup_push");
  auto* pop = look_up<void(_pthread_cleanup_buffer*, int)>("_pthread_cleanup_pop");
  if (!push || !pop) return nullptr;
  _pthread_cleanup_buffer record{};
  push(&record, nullptr, nullptr);
  const std::span words(reinterpret_cast<void**>(pthread_self()), kWordsSearched);
  const auto found = std::ranges::find(words, &record);
  pop(&record, 0);
  return found != words.end() ? &*found : nullptr;
}

}  // namespace

Scratch::~Scratch() { release(changes_, block_bytes_); }

void Scratch::add(void* address, size_t size) {
  if (address) ranges_[range_count_++] = {static_cast<char*>(address), nullptr, size};
}

bool Scratch::remember(std::span<const code::Range> ranges) {
  for (const code::Range range : ranges) add(reinterpret_cast<void*>(range.begin), range.size());
  add(&errno, sizeof errno);
  add(&h_errno, sizeof h_errno);
  add(find_exception_state(), sizeof(ExceptionState));
  add(find_cleanup_list(), sizeof(void*));
  const std::span all(ranges_, range_count_);
  size_t most_changes = 0;
  for (const Run& range : all) {
    most_changes += range.size / (2 * kPiece) + 1;
    block_bytes_ += range.size;
  }
  block_bytes_ += most_changes * sizeof(Run);
  changes_ = static_cast<Run*>(allocate(block_bytes_));
  if (!changes_) return false;
  char* original = reinterpret_cast<char*>(changes_ + most_changes);
  for (Run& range : all) {
    range.original = original;
    original = static_cast<char*>(mempcpy(original, range.address, range.size));
  }
  return true;
}

size_t Scratch::find_changes() {
  size_t count = 0;
  for (const Run& range : std::span(ranges_, range_count_)) {
    const auto differs = [&](size_t at, size_t most) {
      return std::memcmp(range.address + at, range.original + at, std::min(most, range.size - at)) != 0;
    };
    size_t end_of_last = SIZE_MAX;
    for (size_t page = 0; page < range.size; page += kPage) {
      if (!differs(page, kPage)) continue;
      for (size_t at = page; at < std::min(page + kPage, range.size); at += kPiece) {
        if (!differs(at, kPiece)) continue;
        if (at != end_of_last) changes_[count++] = {range.address + at, range.original + at, 0};
        end_of_last = std::min(at + kPiece, range.size);
        changes_[count - 1].size += end_of_last - at;
      }
    }
  }
  return count;
}

bool Scratch::take(Copy& copy) {
  const std::span changes(changes_, find_changes());
  if (changes.empty()) return true;
  size_t bytes = 0;
  for (const Run& run : changes) bytes += sizeof(Header) + run.size;
  char* next = static_cast<char*>(allocate(bytes));
  if (!next) return false;
  copy = {next, bytes};
  for (const Run& run : changes) {
    const Header header = {run.address, run.size};
    next = static_cast<char*>(mempcpy(mempcpy(next, &header, sizeof header), run.address, run.size));
    std::memcpy(run.address, run.original, run.size);
  }
  return true;
}

void Scratch::reset() {
  for (const Run& run : std::span(changes_, find_changes())) std::memcpy(run.address, run.original, run.size);
}

void Scratch::put_back(Copy& copy) {
  for (size_t at = 0; at < copy.bytes;) {
    Header header{};
    std::memcpy(&header, copy.runs + at, sizeof header);
    std::memcpy(header.address, copy.runs + at + sizeof header, header.size);
    at += sizeof header + header.size;
  }
  discard(copy);
}

void Scratch::discard(Copy& copy) {
  release(copy.runs, copy.bytes);
  copy = {};
}

}  // namespace coshim::overlap
