#include "launcher/failure.h"

#include <cerrno>
#include <cstring>

#include "shim/settings/printable.h"

namespace coshim {

Failure cannot_run(const std::string& what, int error) {
  return {error == ENOENT ? kExitNotFound : kExitCannotRun, what + ": " + strerror(error)};
}

std::string printable(std::string_view text) {
  std::string out(4 * text.size() + 4, '\0');
  make_printable(text, out);
  out.resize(out.find('\0'));
  return out;
}

}  // namespace coshim
