#pragma once

#include <span>
#include <string_view>

namespace coshim {

// Copies others' text so that no terminal acts on it: every byte outside printable ASCII becomes
// \xNN. What does not fit is replaced by "...". `out` holds at least 4 bytes and ends up terminated.
void make_printable(std::string_view text, std::span<char> out);

}  // namespace coshim
