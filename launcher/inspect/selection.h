// selection.h: the shimmed processes that a command is about.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

class Selection {
 public:
  // Every one on the machine.
  Selection() = default;
  Selection(pid_t root, bool is_tree) : root_(root), is_tree_(is_tree) {}
  explicit Selection(std::vector<ProcStat> processes) : given_(std::move(processes)) {}

  bool is_one_process() const { return root_ != 0 && !is_tree_; }
  // Looks for them afresh. Throws Failure if the root cannot be read, or nothing from there down is shimmed.
  void visit(const std::function<void(const Runtime&)>& visitor);
  // As of the last visit.
  LeftOut left_out() const { return left_out_; }
  // The master of a service would be taken for all of it. Empty unless --tree would show more.
  std::string tree_hint() const;
  // Those that could not be read are left out, and this says so on stderr.
  void report_problems() const;

 private:
  std::vector<pid_t> candidates();

  pid_t root_ = 0;
  bool is_tree_ = false;
  std::optional<std::vector<ProcStat>> given_;
  std::map<pid_t, Runtime> runtimes_;
  LeftOut left_out_;
  std::set<std::string> problems_;
};

}  // namespace coshim::inspect
