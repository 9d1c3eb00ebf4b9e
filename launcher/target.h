// target.h: which file a command line really starts, and whether it would take the preload.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/elf_file.h"
#include "launcher/privilege.h"

namespace coshim {

struct Target {
  std::string path;            // the named program, after the search of PATH
  std::string binary;          // the same or, for a script, the interpreter that ends up running it
  std::optional<ElfFile> elf;  // absent when the binary may be executed but not read
  Privilege privilege;
  bool bare_text = false;                // a script with no #! line, which execvp(3) gives to /bin/sh
  std::vector<std::string> env_command;  // the command in a first line of "#!/usr/bin/env COMMAND"

  bool is_script() const { return binary != path; }
};

// Throws Failure if the program cannot be found or could not run at all.
Target find_target(const std::string& program);

// Why a library built for `ours` would not be loaded, with the remedy. Empty if it would be.
std::string preload_obstacle(const Target& target, const Architecture& ours);

// Why it would not be for another user, though it would for this one. Empty if there is no such reason.
std::string obstacle_for_others(const Target& target);

// Why the runtime would stay off although the library is loaded. Empty if nothing in the file says so.
std::string native_reason(const Target& target);

}  // namespace coshim
