// failure.h: how a command gives up. main prints the message after "coshim: " and exits with the status.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace coshim {

// As env(1) has them.
inline constexpr int kExitFailed = 125;
inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;

class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The word given as the program names none, so it may be a mistyped command.
struct NotInPath : Failure {
  using Failure::Failure;
};

// Why a program could not be started, from an errno value. `what` is printable already.
Failure cannot_run(const std::string& what, int error);

// Others' text, made safe for a terminal.
std::string printable(std::string_view text);

}  // namespace coshim
