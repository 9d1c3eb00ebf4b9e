#!/usr/bin/env python3
"""Handlers on either side of one rule of the analysis. Each must get its verdict.

A fragment runs after a line has come, and sees fd, line and n. What comes before a @ runs before the loop.
"""
import sys
import tempfile
from pathlib import Path

import generate
import survey

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("dirent", "errno", "netdb", "poll", "pwd", "syslog"))
HELPERS = """
__attribute__((noinline)) int send_all(int fd, const char *text, size_t left) {
  for (ssize_t k; left > 0; left -= k, text += k) if ((k = write(fd, text, left)) < 0) return -1;
  return 0;
}
__attribute__((noinline)) void note(const char *text) { int saved = errno; puts(text); errno = saved; }
__attribute__((noinline)) void complain(const char *what) {
  char text[256];
  snprintf(text, 99, "%s: ", what);
  strcat(strcat(text, strerror(errno)), "\\n");
  fputs(text, stderr);
}
"""
BACK_END = "int to = socket(AF_INET, SOCK_STREAM, 0); struct sockaddr at = {0}; connect(to, &at, 16);"
BLOCK = "sigset_t all, none; sigfillset(&all); sigemptyset(&none); sigprocmask(SIG_BLOCK, &all, NULL); @"
LOG = 'FILE *log = fopen("log", "a"); @'
SCRIPT = 'pclose(popen("./script", "r"));'

SERIAL = [
    "reply(fd, ++errno);",
    "reply(fd, h_errno); h_errno = n;",
    "errno = 0; @ reply(fd, errno); errno = n;",
    'if (!strcmp(line, "why\\n")) say(fd, strerror(errno)); else close(open(line, O_RDONLY));',
    'dprintf(fd, "%m"); access(line, R_OK);',
    "while (read(fd, line, 9) > 0) continue; reply(fd, ++errno);",
    'FILE *f = fdopen(dup(fd), "r"); while (getc(f) != EOF) continue; say(fd, strerror(errno)); fclose(f);',
    "write(fd, line, n); reply(fd, errno);",
    'if (write(fd, line, n) < 0) perror("write"); reply(fd, errno);',
    "if (access(line, R_OK) == 0) reply(fd, errno);",
    "long number = strtol(line, NULL, 10); reply(fd, errno == ERANGE ? 0 : number);",
    "int last = errno; if (access(line, R_OK) < 0) reply(fd, last);",
    "int saved = errno; errno = 0; strtol(line, NULL, 10); errno = saved; reply(fd, errno);",
    "int last = errno; write(fd, &last, sizeof last);",
    "write(fd, &errno, sizeof errno);",
    'char text[99]; snprintf(text, sizeof text, "%s", strerror(errno)); say(fd, text);',
    'static char a[99], b[99]; sprintf(a, "last: %m"); strcpy(b, a); write(fd, b, strlen(b));',
    'char text[99]; sprintf(text, "%d", errno); for (char *c = text; *c; c++) reply(fd, *c);',
    'char text[99]; sprintf(text, "%d", errno); reply(fd, atoi(text));',
    "say(fd, strdup(strerror(errno)));",
    "char text[99]; strerror_r(errno, text, sizeof text); say(fd, text);",
    "if (access(line, R_OK) < 0) say(fd, hstrerror(h_errno));",
    "struct passwd *last = getpwuid(0); @ reply(fd, last->pw_uid); getpwuid(n);",
    "char *last = getpwuid(0)->pw_name; @ say(fd, last); getpwuid(n);",
    "struct passwd *user = getpwuid(n);"
    " if (user && fork() == 0) { say(fd, user->pw_dir); _exit(0); } wait(NULL);",
    BLOCK + "struct pollfd one = {fd, POLLIN}; ppoll(&one, 1, NULL, &none);",
    LOG + 'fprintf(log, "%zu: ", n); usleep(9); fputs(line, log);',
    BACK_END + "say(to, line); char bytes[8]; ssize_t k = read(to, bytes, 8);"
    " bytes[0]++; write(to, bytes, k);",
    "static int request; read(fd, &request, sizeof request); reply(fd, request);",
    'int file = open("count", O_RDONLY); close(file);' + SCRIPT,
    'if (access("done", F_OK) != 0) ' + SCRIPT,
    BACK_END + "say(to, line); close(to);" + SCRIPT,
    'int file = open(argv[0], O_RDONLY); @ if (n > 9) pread(file, line, 9, 0); else ' + SCRIPT,
    "if (access(line, R_OK) == 0) { usleep(9); close(open(line, O_RDONLY)); } else " + SCRIPT,
    'system("./script");',
    "if (!getpwnam(line)) reply(fd, errno);",
    'DIR *here = opendir("."); if (here) { while (readdir(here)); reply(fd, errno); closedir(here); }',
]

OVERLAP = [
    "if (access(line, R_OK) != 0) reply(fd, errno);",
    'FILE *f = fopen(line, "r"); if (f) fclose(f); else say(fd, errno == ENOENT ? "404" : strerror(errno));',
    "ssize_t k; do k = read(fd, line, 9); while (k == -1 && errno == EINTR);",
    "ssize_t k = read(fd, line, 9); int cause = errno; if (k < 0) reply(fd, cause);",
    "if (write(fd, line, n) != n && errno != EPIPE) exit(1);",
    "char head[8]; if (read(fd, head, 8) < 8 && (errno == EAGAIN || errno == EINTR)) say(fd, line);",
    "char head[8]; if (read(fd, head, 8) <= 0) complain(line); say(fd, line);",
    "if (send_all(fd, line, n) < 0 && errno != EPIPE) exit(1);",
    "struct pollfd one = {fd, POLLIN}; if (poll(&one, 1, 9) < 0 && errno == EINTR) reply(fd, 0);",
    "errno = 0; long number = strtol(line, NULL, 10); reply(fd, errno ? 0 : number);",
    "note(line); say(fd, line);",
    "complain(line); say(fd, line);",
    'perror("so far"); fprintf(stderr, "%s %d\\n", strerror(errno), errno); syslog(0, "%m"); say(fd, line);',
    "if (!gethostbyname(line)) say(fd, hstrerror(h_errno));",
    "struct addrinfo *found; if (getaddrinfo(line, NULL, NULL, &found) == EAI_SYSTEM) reply(fd, errno);",
    "if (mmap(0, n, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) reply(fd, errno);",
    'FILE *f = fdopen(dup(fd), "r"); getc(f); if (ferror(f)) reply(fd, errno); fclose(f);',
    'if (fork() == 0) { execl("/bin/date", "date", NULL); reply(fd, errno); _exit(1); } wait(NULL);',
    "struct passwd *user = getpwuid(n); if (user) reply(fd, user->pw_gid);",
    "sigset_t all; sigfillset(&all); @ struct pollfd one = {fd, POLLIN}; ppoll(&one, 1, NULL, &all);",
    LOG + 'fprintf(log, "%zu: ", n); fputs(line, log); usleep(9);',
    "if (access(line, X_OK) != 0) close(open(line, O_RDONLY)); else " + SCRIPT,
    'close(open(line, O_RDONLY)); system("date");',
    "errno = 0; if (!getpwnam(line)) reply(fd, errno);",
]


def program(fragment):
    before, _, work = fragment.rpartition("@")
    return (f"#define _GNU_SOURCE\n{HEADERS}{generate.PRELUDE}{HELPERS}"
            f"int main(int argc, char **argv) {{ {before}\nint listener = listen_on(argv[argc - 1]);\n"
            "for (;;) { char line[256]; int fd = accept(listener, NULL, NULL);\n"
            f"size_t n = read_line(fd, line, sizeof line); if (n) {{ {work} }}\nclose(fd); }} }}\n")


def main():
    parser = survey.parser_for(__doc__)
    parser.add_argument("--sample", type=int, default=1, help="this many builds of each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = []
        for prefix, fragments in (("keep", SERIAL), ("serve", OVERLAP)):
            for number, fragment in enumerate(fragments):
                source = Path(options.keep or scratch) / f"{prefix}_{number}.c"
                generate.write(source, program(fragment))
                builds = survey.sample_of(survey.BUILDS, number, options.sample)
                cases += [(source, build) for build in builds]
        return 0 if survey.survey(cases, options.reach, options.verbose, options.keep) else 1


if __name__ == "__main__":
    sys.exit(main())
