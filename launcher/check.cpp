#include "launcher/check.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "launcher/failure.h"
#include "launcher/preload.h"
#include "launcher/target.h"

namespace coshim {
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
  return imports_any(elf, {"pthread_create", "_ZNSt6thread15_M_start_thread", "GOMP_parallel",
                           "_ZN5boost6thread21start_thread", "g_thread_new", "apr_thread_create"});
}

// Near enough to the loader's search for a guess. Asking it, as ldd(1) does, can run the program's code.
std::vector<std::filesystem::path> library_folders(const std::string& binary, const ElfFile& elf) {
  std::vector<std::filesystem::path> folders;
  const std::string origin = std::filesystem::canonical(binary).parent_path();
  std::istringstream listed(elf.library_path);
  for (std::string folder; std::getline(listed, folder, ':');) {
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(token)) folder.replace(0, token.size(), origin);
    }
    folders.emplace_back(folder);
  }
  // LD_LIBRARY_PATH and the system's folders are the same for this process.
  void* self = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  dlinfo(self, RTLD_DI_SERINFOSIZE, &size);
  std::vector<Dl_serinfo> search(size.dls_size / sizeof size + 1, size);
  dlinfo(self, RTLD_DI_SERINFO, search.data());
  const Dl_serpath* paths = search[0].dls_serpath;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);
  folders.emplace_back("/usr/local/lib");
  return folders;
}

// Some servers are a thin main function on a library that does the work. Empty if none is found.
std::string serving_library(const std::string& binary, const ElfFile& elf) {
  const auto folders = library_folders(binary, elf);
  for (const std::string& name : elf.libraries) {
    for (const std::filesystem::path& folder : folders) {
      std::error_code ignored;
      if (!is_regular_file(folder / name, ignored)) continue;
      try {
        const ElfFile library = read_elf_file(folder / name);
        if (calls_accept(library) && starts_threads(library)) return name;
      } catch (const Failure&) {
        continue;  // A file that cannot be read says nothing of the shape.
      }
      break;
    }
  }
  return "";
}

Shape shape_of(const std::string& binary, const ElfFile& elf) {
  if (elf.is_go) return {"goroutines", kPlanAtRunTime};
  if (elf.tail_missing)
    return {"unknown: the file is truncated, after the part that is loaded", kPlanAtRunTime};
  if (elf.imports.empty()) return {"unknown: the file lists no imported functions", kPlanAtRunTime};

  const bool accepts = calls_accept(elf);
  const bool threads = starts_threads(elf);
  const bool events = imports_any(elf, {"epoll_wait", "epoll_pwait", "event_base_loop", "event_base_dispatch",
                                        "ev_run", "uv_run", "g_main_loop_run", "io_uring_submit"});
  if (threads && events) {
    return {"threads and an event loop",
            "runs each thread as a coroutine, which gains only where there are many threads"};
  }
  if (threads && accepts)
    return {"a thread per connection, or a thread pool", "runs each thread as a coroutine"};
  if (threads) return {"threads, but no accept outside its libraries", "runs each thread as a coroutine"};
  if (events) return {"an event loop", "changes nothing: there is nothing to gain"};
  if (!accepts) {
    if (const std::string library = serving_library(binary, elf); !library.empty()) {
      return {fmt::format("its library {} can accept connections and start threads", printable(library)),
              kPlanForAnyThreads};
    }
    return {"no server: no accept and no threads outside its libraries",
            "changes nothing, unless a library or a child program accepts or starts threads"};
  }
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

Shape shape_of(const Target& target) {
  if (target.is_script()) return {"whatever the script makes it", kPlanForAnyThreads};
  if (!target.elf) return {"unknown: the file may be run but not read", kPlanAtRunTime};
  return shape_of(target.binary, *target.elf);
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
  if (!target.privilege.kind.empty() && !target.privilege.raised) {
    found.push_back(
        fmt::format("it {}, so the preload is ignored for users who gain by that", target.privilege.kind));
  }
  if (!may_change_code())
    found.emplace_back("policy forbids changing code here, so threads would stay native");
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) != 0) {
    found.emplace_back("this kernel offers no Syscall User Dispatch (Linux 5.11), which the runtime needs");
  }
  return found;
}

void print_row(std::string_view label, std::string_view text) { fmt::print("{:<12}{}\n", label, text); }

}  // namespace

int check(const std::string& program) {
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

  const Shape shape = shape_of(target);
  std::string_view plan = shape.plan;
  std::vector<std::string> in_the_way = caveats(target);
  if (!obstacle.empty() || !native.empty()) {
    plan = obstacle.empty() ? "runs it natively" : "refuses to start it";
    in_the_way = {obstacle.empty() ? native : obstacle};
  }
  if (in_the_way.empty()) in_the_way = {"nothing that shows before it runs"};

  print_row("Program:", printable(target.path) +
                            (target.is_script() ? ", a script for " + printable(target.binary) : ""));
  print_row("Preload:", obstacle.empty() ? "possible" : "impossible");
  print_row("Shape:", shape.looks_like);
  print_row("coshim:", plan);
  for (const std::string& text : in_the_way) print_row("In the way:", text);
  return obstacle.empty() ? 0 : kExitFailed;
}

}  // namespace coshim
