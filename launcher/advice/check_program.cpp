// check PROGRAM: what the functions that a program and its libraries import say of it.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/advice/commands.h"
#include "launcher/advice/findings.h"
#include "launcher/advice/libraries.h"
#include "launcher/failure.h"
#include "launcher/preload.h"
#include "launcher/target.h"

namespace coshim::advice {
namespace {

struct Shape {
  std::string looks_like;
  std::string_view plan;
};

constexpr std::string_view kPlanAtRunTime =
    "decides at the first accept or the first thread; --verbose shows how";
constexpr std::string_view kPlanForAnyThreads = "runs any threads that it starts as coroutines";

// Symbols are matched by prefix, which covers versions of a call and C++ signatures.
bool imports_any(const ElfFile& elf, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    const auto next = elf.imports.lower_bound(prefix);
    return next != elf.imports.end() && next->starts_with(prefix);
  });
}

bool calls_accept(const ElfFile& elf) {
  return elf.imports.contains("accept") || elf.imports.contains("accept4");
}

bool starts_threads(const ElfFile& elf) {
  return imports_any(elf, {"pthread_create", "thrd_create", "_ZNSt6thread15_M_start_thread", "GOMP_parallel",
                           "_ZN5boost6thread21start_thread", "g_thread_new", "apr_thread_create"});
}

bool has_event_loop(const ElfFile& elf) {
  return imports_any(elf, {"epoll_wait", "epoll_pwait", "event_base_loop", "event_base_dispatch", "ev_run",
                           "uv_run", "g_main_loop_run", "io_uring_submit"});
}

bool loads_code(const ElfFile& elf) { return imports_any(elf, {"dlopen", "dlmopen", "lt_dlopen"}); }

bool runs_programs(const ElfFile& elf) {
  return imports_any(elf, {"execv", "execl", "fexecve", "posix_spawn"});
}

// What a program may do that its own imports do not show. Each is empty, or names the libraries that can.
struct Reach {
  std::string accepting, threading, loading, missing;

  Reach(const std::string& binary, const ElfFile& elf) {
    const Libraries libraries = libraries_of(binary, elf);
    const auto those_that = [&](bool (*can)(const ElfFile&)) {
      Lines names;
      if (can(elf)) return std::string();
      for (const auto& [name, library] : libraries.found) {
        // A caller of std::thread shows that itself, and most C++ programs are none.
        if (can(library) && !name.starts_with("libstdc++")) names.push_back(name);
      }
      return some_of(names);
    };
    accepting = those_that(calls_accept);
    threading = those_that(starts_threads);
    loading = those_that(loads_code);
    missing = some_of(libraries.missing);
  }

  static std::string some_of(Lines names) {
    constexpr size_t kMostNamed = 3;
    const size_t others = names.size() - std::min(names.size(), kMostNamed);
    names.resize(names.size() - others);
    return printable(joined(names, ", ")) + (others != 0 ? fmt::format(" and {} more", others) : "");
  }

  Lines describe() const {
    Lines lines;
    if (!accepting.empty()) lines.push_back(accepting + " can accept connections");
    if (!threading.empty()) lines.push_back(threading + " can start threads");
    if (!loading.empty()) lines.push_back(loading + " can load more code");
    if (!missing.empty()) lines.push_back(missing + " cannot be found or read");
    return lines;
  }
};

Shape shape_without_accept(const ElfFile& elf, const Reach& reach) {
  if (!reach.accepting.empty() && reach.threading.empty()) {
    return {"unknown: a library may accept connections for it, and none starts threads",
            "overlaps or queues the clients of a loop that serves one at a time"};
  }
  if (!reach.accepting.empty())
    return {"unknown: its libraries may accept connections and start threads for it", kPlanAtRunTime};
  if (!reach.missing.empty()) return {"unknown: some of its libraries are missing", kPlanAtRunTime};
  if (loads_code(elf) || !reach.loading.empty())
    return {"unknown: it can load more code as it runs", kPlanAtRunTime};
  if (!reach.threading.empty())
    return {"unknown: its libraries may start threads for it", kPlanForAnyThreads};
  if (runs_programs(elf))
    return {"unknown: it can start other programs", "is inherited by the programs that it starts"};
  return {"no sign of threads or of accept, in it or its libraries",
          "has nothing to do, unless a child program accepts or starts threads"};
}

Shape shape_of(const ElfFile& elf, const Reach& reach) {
  if (elf.is_go) return {"goroutines", kPlanAtRunTime};
  if (elf.tail_missing)
    return {"unknown: the file is truncated, after the part that is loaded", kPlanAtRunTime};
  if (elf.imports.empty()) return {"unknown: the file lists no imported functions", kPlanAtRunTime};

  // An import shows what a program can do, and not that it does so, nor what for. Only an absence is sure.
  constexpr std::string_view kPlanWithEvents =
      "runs any threads as coroutines, which may gain if many serve clients, and leaves an event loop as it "
      "is";
  const bool accepts = calls_accept(elf);
  if (starts_threads(elf)) {
    if (has_event_loop(elf))
      return {"unknown: it can start threads and run an event loop, and either may serve its clients",
              kPlanWithEvents};
    return {accepts ? "accepts connections and can start threads, perhaps one for each or a pool"
                    : "can start threads, and has no accept outside its libraries",
            kPlanForAnyThreads};
  }
  const bool may_have_threads = !reach.threading.empty() || !reach.missing.empty() || loads_code(elf);
  if (has_event_loop(elf)) {
    if (may_have_threads)
      return {"an event loop, and perhaps threads that a library starts", kPlanWithEvents};
    return {"an event loop", "leaves an event loop alone: there is nothing to gain"};
  }
  if (!accepts) return shape_without_accept(elf, reach);
  if (may_have_threads)
    return {"accepts connections, perhaps for threads that a library starts", kPlanAtRunTime};
  if (elf.imports.contains("fork")) {
    return {"forks per connection, or is an iterative daemon",
            "leaves forked handlers alone, and overlaps or queues an iterative loop's clients"};
  }
  if (imports_any(elf, {"poll", "ppoll", "select", "pselect", "__poll_chk", "__ppoll_chk"})) {
    return {"iterative, or an event loop on poll or select",
            "leaves an event loop alone, and overlaps or queues an iterative loop's clients"};
  }
  return {"iterative: one connection at a time",
          "overlaps connections if it can prove that safe, and otherwise queues stalled clients"};
}

bool may_change_code() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool allowed = mprotect(page, 1, PROT_READ | PROT_EXEC) == 0;
  munmap(page, 1);
  return allowed;
}

// What would hold coshim back on this machine, or for another user.
std::vector<std::string> caveats(const Target& target) {
  std::vector<std::string> found;
  if (const std::string caveat = obstacle_for_others(target); !caveat.empty()) found.push_back(caveat);
  if (!may_change_code())
    found.emplace_back("policy forbids changing code here, so threads would stay native");
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) != 0) {
    found.emplace_back("this kernel offers no Syscall User Dispatch (Linux 5.11), which the runtime needs");
  }
  return found;
}

}  // namespace

int check_program(const std::string& program, bool as_json) {
  const Target target = find_target(program);
  if (target.bare_text) {
    throw Failure(kExitCannotRun,
                  printable(target.path) + ": not an ELF program, and no #! line names an interpreter");
  }
  const std::string obstacle = preload_obstacle(target, find_library().architecture);
  const std::string native = native_reason(target);
  if (obstacle.empty() && target.elf && !target.elf->loader.empty() &&
      access(target.elf->loader.c_str(), X_OK) != 0) {
    const int error = errno;
    throw cannot_run(
        fmt::format("{}: its loader {}", printable(target.binary), printable(target.elf->loader)), error);
  }

  Shape shape = {"unknown: the file may be run but not read", kPlanAtRunTime};
  Lines libraries;
  if (target.is_script()) {
    shape = {"whatever the script makes it", kPlanAtRunTime};
  } else if (target.elf) {
    const Reach reach(target.binary, *target.elf);
    shape = shape_of(*target.elf, reach);
    libraries = reach.describe();
  }
  std::string_view plan = shape.plan;
  std::vector<std::string> in_the_way = caveats(target);
  if (!obstacle.empty() || !native.empty()) {
    plan = obstacle.empty() ? "runs it natively" : "refuses to start it";
    in_the_way = {obstacle.empty() ? native : obstacle};
  }

  Findings findings;
  findings.add(
      "program", "Program",
      printable(target.path) + (target.is_script() ? ", a script for " + printable(target.binary) : ""));
  findings.add("preload", "Preload", obstacle.empty() ? "possible" : "impossible");
  findings.add("shape", "Shape", shape.looks_like);
  findings.add_list("libraries", "Libraries", libraries);
  findings.add("plan", "coshim", std::string(plan));
  findings.add_list("in_the_way", "In the way", in_the_way);
  if (obstacle.empty() && native.empty())
    findings.add("next", "Next",
                 "a file cannot show a gain: try coshim check PID under load, or coshim compare");
  findings.print(as_json);
  return obstacle.empty() ? 0 : kExitFailed;
}

}  // namespace coshim::advice
