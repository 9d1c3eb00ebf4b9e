// privilege.h: whether starting a file raises privileges, in which case the loader ignores the preload.
#pragma once

#include <string>

namespace coshim {

struct Privilege {
  std::string kind;     // "is setuid", "is setgid", "has file capabilities", or empty
  bool raised = false;  // for this caller: a file's owner, say, gains nothing from its setuid bit
};

Privilege privilege_of(const std::string& path);

}  // namespace coshim
