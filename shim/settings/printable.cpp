#include "shim/settings/printable.h"

#include <cstring>

namespace coshim {

void make_printable(std::string_view text, std::span<char> out) {
  constexpr char kEllipsis[] = "...";
  constexpr char kHex[] = "0123456789abcdef";
  size_t length = 0;
  size_t cut = 0;  // the last boundary between characters that leaves room for the ellipsis
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~';
    if (length + (plain ? 1 : 4) >= out.size()) {
      memcpy(&out[cut], kEllipsis, sizeof kEllipsis);
      return;
    }
    if (plain) {
      out[length++] = static_cast<char>(c);
    } else {
      for (const char part : {'\\', 'x', kHex[c >> 4], kHex[c & 15]}) out[length++] = part;
    }
    if (length + sizeof kEllipsis <= out.size()) cut = length;
  }
  out[length] = '\0';
}

}  // namespace coshim
