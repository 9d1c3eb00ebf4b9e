// A preload whose first accept prints the analysis's verdict, as "name value" lines.
//
// If that is "overlap", the probe plays one client, and at the next accept checks that the program's
// variables and stack changed only where the verdict said that they could.
// With PROBE_BEST_EFFORT set, it asks in that mode.
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "shim/analysis/analysis.h"
#include "shim/code/module.h"

extern "C" void* __libc_stack_end;

namespace {

using namespace coshim::analysis;
using coshim::code::Range;

struct Snapshot {
  uintptr_t begin;
  std::vector<char> bytes;
};

Verdict verdict;
std::vector<Snapshot> snapshots;

void print_verdict(const AcceptSite& site) {
  const auto start = std::chrono::steady_clock::now();
  analyse(site, getenv("PROBE_BEST_EFFORT") != nullptr ? Mode::kBestEffort : Mode::kProve, verdict);
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;

  const char* const outcomes[] = {"overlap", "hands-on", "serial"};
  printf("\nverdict %s\nreason %s\nscratch", outcomes[static_cast<int>(verdict.outcome)], verdict.reason);
  for (const Range& range : verdict.scratch()) printf(" %zu", range.size());
  printf("\nstack %lu\n", verdict.stack_write_end - site.stack_pointer);
  printf("notes%s\n", verdict.uses_select ? " select" : "");
  printf("steps %u\nmilliseconds %.1f\n", verdict.steps, taken.count());
  fflush(stdout);
}

// The loader writes these as it binds functions. The program's variables follow them.
uintptr_t end_of_lazy_slots(const coshim::code::Module& program) {
  uintptr_t table = 0;
  size_t slots = 3;
  for (const Elf64_Phdr& header : program.headers()) {
    if (header.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<const Elf64_Dyn*>(program.range_of(header).begin);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_PLTGOT) table = entry->d_un.d_ptr;
      if (entry->d_tag == DT_PLTRELSZ) slots += entry->d_un.d_val / sizeof(Elf64_Rela);
    }
  }
  return table + 8 * slots;
}

void take_snapshots(const AcceptSite& site) {
  const auto take = [](uintptr_t begin, uintptr_t end) {
    snapshots.push_back({begin, {reinterpret_cast<const char*>(begin), reinterpret_cast<const char*>(end)}});
  };
  take(verdict.stack_write_end, site.stack_end);
  const auto program = coshim::code::Module::containing(getauxval(AT_PHDR));
  if (!program) abort();
  for (const Elf64_Phdr& header : program->headers()) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_W) != 0)
      take(end_of_lazy_slots(*program), program->range_of(header).end);
  }
}

// Variables that libraries export, such as cout, are theirs to write.
bool may_change(uintptr_t address) {
  Dl_info info{};
  return std::ranges::any_of(verdict.scratch(),
                             [&](const Range& range) { return range.contains(address); }) ||
         (dladdr(reinterpret_cast<void*>(address), &info) != 0 && info.dli_sname != nullptr);
}

void check_snapshots() {
  for (const auto& [begin, bytes] : snapshots) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (reinterpret_cast<const char*>(begin)[i] == bytes[i] || may_change(begin + i)) continue;
      printf("\nverdict unforeseen-write\nreason at %#lx\n", begin + i);
      return;
    }
  }
}

int play_client(sockaddr* address, socklen_t* length) {
  constexpr std::string_view kRequest = "GET /missing.html HTTP/1.0\r\nHost: localhost\r\n\r\n";
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || write(ends[1], kRequest.data(), kRequest.size()) < 0)
    abort();
  shutdown(ends[1], SHUT_WR);
  if (address != nullptr) {
    const sockaddr_in peer = {AF_INET, htons(1234), {htonl(INADDR_LOOPBACK)}, {}};
    memcpy(address, &peer, std::min<size_t>(*length, sizeof peer));
    *length = sizeof peer;
  }
  return ends[0];
}

}  // namespace

extern "C" [[gnu::visibility("hidden")]] int probe_accept(int listener, sockaddr* address, socklen_t* length,
                                                          const coshim::AcceptCaller* caller) {
  if (snapshots.empty()) {
    AcceptSite site = site_of(*caller);
    site.listener = listener;
    site.peer_address = reinterpret_cast<uintptr_t>(address);
    site.peer_length = reinterpret_cast<uintptr_t>(length);
    site.stack_end = reinterpret_cast<uintptr_t>(__libc_stack_end);
    print_verdict(site);
    if (verdict.outcome == Outcome::kOverlap) {
      take_snapshots(site);
      return play_client(address, length);
    }
  }
  check_snapshots();
  fflush(stdout);
  _exit(0);
}
