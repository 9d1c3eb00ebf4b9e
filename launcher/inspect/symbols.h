// symbols.h: names for another process's addresses, by elfutils.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "launcher/inspect/process.h"
#include "launcher/inspect/report.h"

struct Dwfl;

namespace coshim::inspect {

class Symbols {
 public:
  explicit Symbols(const Process& process);

  // The function that holds an instruction, after those inlined there.
  const std::vector<Frame>& frames_at(uintptr_t address);
  // The same from the symbol table alone.
  const Frame& symbol_at(uintptr_t address);
  // Such as "table+16". Empty for an address outside every variable.
  const std::string& variable_at(uintptr_t address);

 private:
  struct Compiled {
    uintptr_t end;
    std::string name;
  };

  // From the perf map, which a just-in-time compiler may write. Empty if it has no such code.
  std::string compiled_at(uintptr_t address);

  const Process& process_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  std::unordered_map<uintptr_t, std::vector<Frame>> frames_;
  std::unordered_map<uintptr_t, Frame> symbols_;
  std::unordered_map<uintptr_t, std::string> variables_;
  std::optional<std::map<uintptr_t, Compiled>> compiled_;
};

}  // namespace coshim::inspect
