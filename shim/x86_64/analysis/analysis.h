// analysis.h: decides whether the connections of an accept loop may overlap.
//
// It reads the machine code from accept's return round to that call again, with the live process as its
// memory image. It changes nothing in the process, never faults on a bad pointer, keeps errno, runs on a
// stack of its own and gives back all the memory that it took. The process must have one thread.
//
// What a kOverlap verdict assumes of the runtime:
// - Handlers share one kernel thread. One is suspended only where it would block in a system call or starts
//   a process, and never in regular-file I/O or in a write to a descriptor that was open before the loop.
// - Each connection starts from the registers, stack and scratch as they were at the first accept, and
//   ends when it calls accept again. errno, h_errno and the C++ exception state are its own.
// - wait() in a handler sees only that handler's children, and a forked child goes on alone.
// - Suspended handlers finish before the program exits, closes its listener or passes a parting.
//
// docs/overlap-analysis.md says what is checked, and what is assumed of the program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace coshim::analysis {

// The program's state just after accept or accept4 has returned to it.
struct AcceptSite {
  uintptr_t return_address = 0;
  uintptr_t stack_pointer = 0;  // After the return: the return address lies just below it.
  uintptr_t rbx = 0, rbp = 0, r12 = 0, r13 = 0, r14 = 0, r15 = 0;

  int listener = -1;
  uintptr_t peer_address = 0;  // accept's second and third arguments. Analyse before it writes to them.
  uintptr_t peer_length = 0;

  uintptr_t stack_end = 0;  // Just past the highest frame; __libc_stack_end will do.
  uint64_t blocked_signals = 0;
};

enum class Mode : uint8_t {
  kProve,       // Stops at the first obstacle.
  kBestEffort,  // Goes on past obstacles, to find what scratch it can. Carried state is not listed in it.
};

enum class Outcome : uint8_t {
  kOverlap,  // The loop carries no state.
  kHandsOn,  // A thread, a child or an event loop takes the connection, or accept is not called again.
  kSerial,   // Verdict::reason says what is in the way. Also the outcome of kBestEffort, if anything is.
};

struct Range {
  uintptr_t begin = 0;
  size_t size = 0;
};

// A call or jump after which a handler serves nobody, and does something that natively happens once.
struct Parting {
  static constexpr size_t kShortest = 5;

  uintptr_t address = 0;
  uintptr_t target = 0;  // Or the slot that holds it.
  uint8_t length = 0;
  bool is_call = false;
  bool is_through_slot = false;
};

struct Verdict {
  static constexpr size_t kMaxScratch = 64;
  static constexpr size_t kMaxPartings = 128;

  Outcome outcome = Outcome::kSerial;

  // One printable line without a full stop, such as "the variable 'visitors' carries over from one
  // connection to the next". Empty for kOverlap.
  char reason[240] = {};

  // Memory outside the stack of which each connection needs its own copy: globals, buffers allocated
  // before the loop, and libc's result buffers (strtok, inet_ntoa, localtime and so on; some are
  // thread-local). Sorted and disjoint. It includes accept's results, when they are not on the stack.
  Range scratch_ranges[kMaxScratch] = {};
  size_t scratch_count = 0;

  // The loop writes no stack address at or above this one, so only the part below needs copying.
  // It is AcceptSite::stack_end when the analysis could not finish.
  uintptr_t stack_write_end = 0;

  // The loop reads memory that a signal handler writes, such as a stop flag. That memory is shared and
  // is never scratch. The loop sees a change only when a handler runs on, so a signal that interrupts
  // the wait for a client must make accept fail with EINTR, as it would natively.
  bool reads_signal_flag = false;
  bool forks = false;                // A handler may start a child process.
  bool waits_for_any_child = false;  // A handler may call wait() or waitpid(-1).
  // A handler may call select(). The runtime must then give it no descriptor at or above FD_SETSIZE.
  bool uses_select = false;
  // A handler may call getaddrinfo, gethostbyname, getpwnam, syslog or their like. These hold libc's
  // locks or shared buffers while they talk to a daemon, so it must not be suspended inside them.
  bool calls_daemons = false;

  // A handler may run a program that could keep state of its own, and has never had to share it.
  bool runs_unknown_programs = false;
  bool reads_files = false;  // Which such a program could rewrite.

  // A handler that comes to one of these must wait for the others first, as if it called exit.
  Parting parting_sites[kMaxPartings] = {};
  size_t parting_count = 0;

  uint32_t steps = 0;  // Instructions interpreted: the cost of this verdict.

  // If not 0, the address of a pointer that is null at first and that only getline sets. Natively one buffer
  // would serve all connections, so the runtime must free each one's when it calls accept again.
  uintptr_t line_pointer = 0;

  [[nodiscard]] std::span<const Range> scratch() const { return {scratch_ranges, scratch_count}; }
  [[nodiscard]] std::span<const Parting> partings() const { return {parting_sites, parting_count}; }
};

// A Verdict is over 4 KiB, so the caller chooses where it lives. Calls the program's malloc only through
// the loader (dlopen of the decoder, and dlsym). Call it on the stack that accept was called on.
void analyse(const AcceptSite& site, Mode mode, Verdict& verdict);

}  // namespace coshim::analysis
