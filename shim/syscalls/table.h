// The table of system calls, table.inc, as data.
#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <string_view>

#include "asm/syscall.h"

namespace coshim::syscalls {

enum Blocking : uint8_t {
  kNo,
  kDisk,  // it may sleep for a disk or for a lock of the kernel's
  kLong,  // it may sleep until somebody else acts
  kPark,  // the same, but its handler in io/ can park instead
};

enum Traits : uint16_t {
  kGets = 1 << 0,      // it reads state that the kernel keeps for each thread
  kSets = 1 << 1,      // it may change such state. Without a handler, it needs a kernel thread
  kShortcut = 1 << 2,  // the hook on its function goes straight to the handlers
  kHot = 1 << 3,       // threads::dispatch looks for it in line
  kQuick = 1 << 4,     // a worker that stays in it is more likely to want a CPU than to be asleep
  kMaps = 1 << 5,      // it mostly sleeps on the address space's lock, which a hand-off would not avoid
  kOwn = 1 << 6,       // the runtime needs it to wait, wake or signal, so seccomp filters must let it through
  kUnseen = 1 << 7,    // no outsider sees it, and it neither moves nor counts a socket's bytes
  kCatchesUp = 1 << 8,  // its handler in io/ does whatever deferred work it must: see io/catch_up.h
};

enum class Index {
#define CALL(name, ...) name,
#include "shim/syscalls/table.inc"
};

// `text` is what __NR_name expands to. A call that this processor lacks gets a number that no call has.
constexpr long number_from(std::string_view text, Index index) {
  long number = 0;
  if (text.starts_with("__NR_")) return LONG_MIN + static_cast<long>(index);
  for (const char digit : text) number = 10 * number + (digit - '0');
  return number;
}

// As SYS_name, for the calls that only some processors have or that older headers lack.
namespace nr {
#define COSHIM_QUOTE(text) #text
#define COSHIM_EXPANSION(macro) COSHIM_QUOTE(macro)
#define CALL(name, ...) inline constexpr long name = number_from(COSHIM_EXPANSION(__NR_##name), Index::name);
#include "shim/syscalls/table.inc"
}  // namespace nr

inline constexpr long kNumbers = 512;

// It holds no pointer, so the loader has nothing to relocate.
struct Row {
  char arguments[6] = {};
  Blocking blocking = kLong;
  uint16_t traits = kSets;  // of a call that has no row

  // The index of the first argument with this letter, or -1.
  constexpr int find(char letter) const { return static_cast<int>(std::string_view(arguments).find(letter)); }
};

inline constexpr auto kRows = [] {
  std::array<Row, kNumbers + 1> rows;  // the last is for the calls that this processor lacks
  rows.fill(Row{});                    // Otherwise gcc 12 leaves the gaps zeroed.
#define CALL(name, letters, blocks, bits) rows[nr::name < 0 ? kNumbers : nr::name] = {letters, blocks, bits};
#include "shim/syscalls/table.inc"
  return rows;
}();

constexpr Row row_of(long number) { return number >= 0 && number < kNumbers ? kRows[number] : Row{}; }
constexpr bool has(long number, int traits) { return row_of(number).traits & traits; }

}  // namespace coshim::syscalls

namespace coshim {
namespace nr = syscalls::nr;
}
