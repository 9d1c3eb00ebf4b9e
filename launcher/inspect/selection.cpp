#include "launcher/inspect/selection.h"

#include <unistd.h>

#include <utility>

namespace coshim::inspect {
namespace {

// Spares the machine's other processes a look at their memory. Leaves errno as read_file does.
bool maps_library(pid_t pid) { return read_live_entry(pid, "maps").find("libcoshim") != std::string::npos; }

}  // namespace

std::vector<pid_t> Selection::candidates() {
  std::vector<pid_t> found;
  if (root_ != 0) found.push_back(root_);
  if (is_one_process()) return found;
  if (root_ != 0) static_cast<void>(Process(root_));  // It need not be shimmed, but must be there.
  for (const ProcStat& each : root_ != 0 ? descendants_of(root_) : all_processes()) {
    // A helper's figures are among those of the server that it works for.
    if (each.name == kHelperName || each.id == getpid()) continue;
    if (root_ != 0 || maps_library(each.id)) {
      found.push_back(each.id);
    } else if (errno == EACCES) {
      problems_.insert("processes that may not be read, such as other users', are left out");
    }
  }
  return found;
}

void Selection::visit(const std::function<void(const Runtime&)>& visitor) {
  std::map<pid_t, Runtime> known = std::exchange(runtimes_, {});
  for (const pid_t pid : candidates()) {
    try {
      const Runtime& runtime = known.try_emplace(pid, pid).first->second;
      visitor(runtime);
      runtimes_.insert(known.extract(pid));
    } catch (const Failure& failure) {
      if (is_one_process() && dynamic_cast<const NotShimmed*>(&failure) && !descendants_of(root_).empty())
        throw NotShimmed(kExitFailed, failure.what() + std::string("; --tree looks at its descendants"));
      if (is_one_process()) throw;
      if (!dynamic_cast<const ProcessGone*>(&failure) && !dynamic_cast<const NotShimmed*>(&failure))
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
