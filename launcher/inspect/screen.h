// screen.h: the whole of a terminal, by ncurses. It is given back however we stop or end.
#pragma once

#include <memory>

#include "launcher/words.h"

namespace coshim::inspect {

class Screen {
 public:
  // Null unless we are in the foreground of a terminal that can be redrawn.
  static std::unique_ptr<Screen> open();
  ~Screen();

  size_t width() const;
  size_t height() const;
  // What does not fit is cut.
  void draw(const Lines& lines);
  // Ends early for a key or a change of size. 0 unless a character was typed.
  char wait(double seconds);
};

}  // namespace coshim::inspect
