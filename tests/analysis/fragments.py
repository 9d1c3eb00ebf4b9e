#!/usr/bin/env python3
"""Handlers on either side of one rule of the analysis, from fragments.txt. Each must get its verdict.

All are functions of one program, so that a build costs one compilation.
"""
import re
from pathlib import Path

import generate
import survey

HEADERS = "assert dirent errno netdb poll pwd stdarg stdint sys/select sys/time syslog".split()
HELPERS = """
struct request { int kind, value; char name[24]; };
__attribute__((noinline)) int send_all(int fd, const char *text, size_t left) {
  for (ssize_t k; left > 0; left -= k, text += k) if ((k = write(fd, text, left)) < 0) return -1;
  return 0;
}
__attribute__((noinline)) int read_all(int fd, void *to, size_t size) {
  for (ssize_t done = 0, k; done < size; done += k)
    if ((k = read(fd, (char *)to + done, size - done)) <= 0) return 0;
  return 1;
}
__attribute__((noinline)) int get_line(int fd, char *line, int size) {
  int n = 0;
  for (char c; n < size - 1 && read(fd, &c, 1) == 1 && c != '\\n';) line[n++] = c;
  line[n] = 0;
  return n;
}
__attribute__((noinline)) void note(const char *format, ...) {
  int saved = errno;
  va_list list;
  va_start(list, format);
  vfprintf(stderr, format, list);
  va_end(list);
  fputc('\\n', stderr);
  errno = saved;
}
__attribute__((noinline)) void echo_unended(int fd) { char b[64]; if (read(fd, b, 63) > 0) say(fd, b); }
volatile sig_atomic_t flag;
void set_flag(int number) { flag = 1; }
void leave(int number) { _exit(1); }
"""


def fragments():
    """Pairs of a name and code."""
    text = re.sub(r"(?m)^#.*\n", "", Path(__file__).with_name("fragments.txt").read_text())
    return re.findall(r"(?m)^(\w+):(.*(?:\n .*)*)", text)


def function(name, fragment):
    before, _, work = fragment.rpartition("@")
    return (f"__attribute__((noinline)) void {name}(int listener) {{ {before}\n"
            "for (;;) { char line[256]; int fd = accept(listener, NULL, NULL);\n"
            f"size_t n = read_line(fd, line, sizeof line); if (n) {{ {work} }}\nclose(fd); }} }}\n")


def program():
    """It runs the fragment that its first argument names."""
    return "".join([
        "#define _GNU_SOURCE\n", *(f"#include <{name}.h>\n" for name in HEADERS), generate.PRELUDE, HELPERS,
        *(function(*fragment) for fragment in fragments()),
        "int main(int argc, char **argv) { int listener = listen_on(argv[2]);\n",
        *(f'if (!strcmp(argv[1], "{name}")) {name}(listener);\n' for name, _ in fragments()), "}\n"])


def main(options, folder):
    source = survey.write(folder / "fragments.c", program())

    def cases(build):
        server = survey.compiled(source, build, folder)
        return [(name, build, survey.examine(server, name)) for name, _ in fragments()]
    return survey.judge(sum(survey.in_parallel(cases, options.build or survey.BUILDS), []), options.verbose)


if __name__ == "__main__":
    survey.run(main, survey.parser_for(__doc__))
