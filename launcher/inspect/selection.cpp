#include "launcher/inspect/selection.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace coshim::inspect {
namespace {

// Spares the machine's other processes a look at their memory. Leaves errno as read_file does.
bool maps_library(pid_t pid) { return read_live_entry(pid, "maps").find("libcoshim") != std::string::npos; }

// The figures of these are among another process's already: a helper, the copy for a dry run, which alone
// has no exit signal, and a child of vfork until its exec.
bool is_part_of_another(const ProcStat& process) {
  if (process.name == kHelperName || process.exit_signal == 0) return true;
  // Two first threads that have ended have no memory, and so compare equal.
  return process.state != 'Z' && syscall(SYS_kcmp, process.id, process.parent, KCMP_VM, 0, 0) == 0;
}

// False once it has executed another program, or the thread through which it was read has ended.
bool is_current(const Runtime& runtime) {
  try {
    runtime.heading();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace

std::vector<pid_t> Selection::candidates() {
  if (is_one_process()) return {root_};
  std::vector<pid_t> found;
  // It need not be shimmed, but must be there. The id may be any of its threads'.
  if (root_ != 0) found.push_back(Process(root_).pid());
  for (const ProcStat& each : root_ != 0 ? descendants_of(found[0]) : given_ ? *given_ : all_processes()) {
    if (each.id == getpid() || each.has_ended() || is_part_of_another(each)) continue;
    if (root_ != 0 || given_ || maps_library(each.id)) {
      found.push_back(each.id);
    } else if (errno == EACCES) {
      problems_.insert("processes that may not be read, such as other users', are left out");
    }
  }
  return found;
}

void Selection::visit(const std::function<void(const Runtime&)>& visitor) {
  std::map<pid_t, Runtime> known = std::exchange(runtimes_, {});
  if (!is_one_process()) std::erase_if(known, [](const auto& each) { return !is_current(each.second); });
  left_out_ = {};
  for (const pid_t pid : candidates()) {
    try {
      const Runtime& runtime = known.try_emplace(pid, pid).first->second;
      visitor(runtime);
      runtimes_.insert(known.extract(pid));
    } catch (const NotShimmed& failure) {
      if (is_one_process() && !descendants_of(root_).empty())
        throw NotShimmed(kExitFailed, failure.what() + std::string("; --tree looks at its descendants"));
      if (is_one_process()) throw;
      ++left_out_.not_shimmed;
    } catch (const Failure& failure) {
      if (is_one_process()) throw;
      if (dynamic_cast<const ProcessGone*>(&failure)) continue;
      ++left_out_.unreadable;
      problems_.insert(failure.what());
    }
  }
  if (root_ == 0 || !runtimes_.empty()) return;
  if (!problems_.empty()) throw Failure(kExitFailed, *problems_.begin());
  throw NotShimmed(kExitFailed, "process " + std::to_string(root_) +
                                    " is not running under coshim, nor is any descendant");
}

std::string Selection::tree_hint() const {
  if (!is_one_process()) return "";
  size_t active = 0;
  try {
    Selection(root_, true).visit([&](const Runtime& each) {
      active += each.process().pid() != root_ && each.heading().has_coroutines();
    });
  } catch (const Failure&) {  // It has ended meanwhile.
    return "";
  }
  return active == 0
             ? ""
             : "the runtime is at work in " + counted(active, "descendant") + " of this process: add --tree";
}

void Selection::report_problems() const {
  for (const std::string& problem : problems_) fprintf(stderr, "coshim: %s\n", problem.c_str());
}

}  // namespace coshim::inspect
