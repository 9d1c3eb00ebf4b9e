#include "launcher/inspect/screen.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

// Last, as it has macros named like common functions.
#include <curses.h>
#include <term.h>

namespace coshim::inspect {
namespace {

// As ncurses does itself, but only for SIGINT and SIGTERM.
void give_back_and_end(int signal) {
  if (!isendwin()) endwin();
  raise(signal);
}

void catch_fatal_signals() {
  struct sigaction ours {};
  ours.sa_handler = give_back_and_end;
  ours.sa_flags = SA_RESETHAND;
  for (int signal = 1; signal < NSIG; ++signal) {
    constexpr int kNotFatal[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    struct sigaction usual {};
    if (std::ranges::count(kNotFatal, signal) == 0 && sigaction(signal, nullptr, &usual) == 0 &&
        usual.sa_handler == SIG_DFL)
      sigaction(signal, &ours, nullptr);
  }
}

}  // namespace

std::unique_ptr<Screen> Screen::open() {
  int error = 0;
  const bool is_ours = isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
  if (!is_ours || setupterm(nullptr, STDOUT_FILENO, &error) != OK || !cursor_address) return nullptr;
  initscr();
  catch_fatal_signals();
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  return std::make_unique<Screen>();
}

Screen::~Screen() { endwin(); }

size_t Screen::width() const { return COLS; }

size_t Screen::height() const { return LINES; }

void Screen::draw(const Lines& text) {
  erase();
  for (size_t row = 0; row < std::min(text.size(), height()); ++row)
    mvaddstr(row, 0, cut_to(width(), text[row]).c_str());
  refresh();
}

char Screen::wait(double seconds) {
  timeout(static_cast<int>(std::ceil(seconds * 1000)));
  const int key = getch();
  // A terminal that has been hung up fails at once.
  if (key == ERR && !isatty(STDIN_FILENO)) return 'q';
  return key > 0 && key < KEY_MIN ? static_cast<char>(key) : '\0';
}

}  // namespace coshim::inspect
