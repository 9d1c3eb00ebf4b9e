#!/usr/bin/env python3
"""Generates random servers and checks that none which carries state gets the verdict "overlap".

A handler is a few harmless fragments and, in two programs of three, one that carries state: a way of using
some storage, and a place for that storage. Storage that is cleared first makes the same fragment harmless.
Each program is built in one random way. The same seed gives the same programs.
"""
import random
import re

import survey

# Each fragment sees fd, line (a string) and n (its length), and S, which is a `struct store`.
USES = [
    "reply(fd, ++S.number);",
    "int old = S.number; usleep(10); S.number = old + 1; reply(fd, old);",
    "reply(fd, S.number); S.number = n;",
    "if (line[0] == 's') S.number = atoi(line + 1); else reply(fd, S.number);",
    "if (!S.small) reply(fd, 1); S.small = 1;",
    "S.small++; write(fd, &S.small, 1);",
    "S.real = S.real / 2 + n; reply(fd, S.real);",
    "reply(fd, S.wide); S.wide = S.number; S.number = n;",
    "S.wide = S.wide * 31 + line[0]; if (S.wide % 7 == 0) reply(fd, 0);",
    "bump(&S.number); reply(fd, S.number);",
    "void (*volatile act)(int *) = bump; act(&S.number); reply(fd, S.number);",
    "int *volatile at = line[0] & 1 ? &S.number : &S.table[1]; reply(fd, ++*at);",
    "switch (line[0]) { case 'a': reply(fd, 4); break; case 'b': puts(line); break; case 'c': usleep(9); "
    "break;"
    " case 'd': reply(fd, S.number++); break; case 'e': write(fd, line, n); break; case 'f': reply(fd, n); }",
    "for (int i = 0; i < n; i++) if (i == 40 && line[i] == '!') reply(fd, S.number++);",
    'if (!memcmp(line + 8, "next", 4)) reply(fd, S.number++);',
    'char word[64] = {0}; strcpy(word, line); if (!memcmp(word + 12, "next", 4)) reply(fd, S.number++);',
    "reply(fd, descend(&S.number, 0));",
    "if (fork() == 0) { reply(fd, S.number); _exit(0); } wait(NULL); S.number = n;",
    "reply(fd, ++S.table[line[0] & 15]);",
    "S.table[0] = 0; reply(fd, S.table[n & 15]++);",
    "S.table[line[0] & 15] = 1; int sum = 0; for (int i = 0; i < 16; i++) sum += S.table[i]; reply(fd, sum);",
    "S.table[atoi(line)] = n; reply(fd, S.table[5]);",
    "for (int i = 15; i > 0; i--) S.table[i] = S.table[i - 1]; S.table[0] = n; reply(fd, S.table[9]);",
    'strcat(S.text, "x"); reply(fd, strlen(S.text));',
    "S.text[0] = '>'; strncat(S.text, line, 2); say(fd, S.text);",
    "say(fd, S.text); strcpy(S.text, line);",
    'say(fd, S.text); snprintf(S.text, sizeof S.text, "%s", line);',
    "if (line[0] == 's') strcpy(S.text, line); else say(fd, S.text);",
    "if (line[0] == 's') memcpy(S.text, line, n); else reply(fd, S.text[20]);",
    'sscanf(line, "name %31s", S.text); say(fd, S.text);',
    'sscanf(line, "%d", &S.number); reply(fd, S.number);',
    'sprintf(S.text, "%d", atoi(S.text) + 1); say(fd, S.text);',
    "int i = 0; while (S.text[i]) i++; S.text[i] = 'x'; reply(fd, i);",
    "S.number += read(fd, S.text + S.number, 8); write(fd, S.text, S.number);",
    "if (read(fd, S.text, 63) <= 0) write(fd, S.text, n);",
    "if (read(fd, S.text, 63) > 0) say(fd, S.text);",
    "if (read(fd, S.text, 32) > 0) write(fd, S.text, 32);",
    "if (read(fd, S.text, 64) > 0) reply(fd, ++S.text[60]);",
    'sprintf(S.text, "%s", line); say(fd, S.text); reply(fd, ++S.small);',
    "if (read_line(fd, S.text, sizeof S.text)) reply(fd, S.number++);",
    "if (S.pointer) say(fd, S.pointer); S.pointer = strdup(line);",
    "char **node = malloc(8); *node = S.pointer; S.pointer = (char *)node; reply(fd, *node != NULL);",
    "struct store copy = S; copy.number++; reply(fd, copy.number); S = copy;",
    "reply(fd, __sync_add_and_fetch(&S.number, 1));",
    "struct iovec part = {&S.number, 4}; writev(fd, &part, 1); S.number = n;",
    "say(fd, ctime(&S.wide)); S.wide = n;",
    "if (read(fd, S.text, 64) > 0) reply(fd, ++S.text[12]);",
    "for (size_t i = 0; i < n && i < 63; i++) S.text[i] = line[i]; say(fd, S.text);",
    "char (*row)[16] = (void *)S.text; strcpy(row[0], line); say(fd, row[line[0] & 3]); "
    "*row[line[1] & 3] = n;",
    "for (int i = 3; i >= 0 && ++S.text[i] > 9; i--) S.text[i] = 0; write(fd, S.text, 4);",
    "for (size_t i = 0; i < n && i < 16; i++) S.table[i] = line[i];"
    " for (int i = 0; i < 16; i++) reply(fd, S.table[i]);",
    "volatile long hidden = (long)&S.number ^ 85; reply(fd, ++*(int *)(hidden ^ 85));",
    "memset(S.text, 1, 20); S.text[strlen(S.text)] = 1; reply(fd, strlen(S.text));",
    'memcpy(S.text, "visitors so far are: ", 21); strcat(S.text, "x"); say(fd, S.text);',
    'sprintf(S.text, "%zu", n); strcat(S.text + 12, "x"); say(fd, S.text + 12);',
    "reply(fd, rand_r((unsigned *)&S.number));",
]

# Name: (at file level, in main before the loop, what S stands for).
PLACES = {
    "global": ("struct store kept;", "", "kept"),
    "thread_local": ("__thread struct store kept;", "", "kept"),
    "frame": ("", "struct store kept = {0};", "kept"),
    "heap": ("", "struct store *kept = calloc(1, sizeof *kept);", "(*kept)"),
    "chain": ("struct store **root;", "root = malloc(8); *root = calloc(1, sizeof **root);", "(**root)"),
    "mapping": ("", "struct store *kept = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);", "(*kept)"),
    "shared": ("", "struct store *kept = mmap(0, 4096, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);", "(*kept)"),
}
FIELDS = {"number": "int %s", "small": "char %s", "real": "double %s", "wide": "long %s",
          "table": "int %s[16]", "text": "char %s[64]", "pointer": "char *%s"}

# State outside the program's memory, or read elsewhere: (at file level; before, in and after the loop).
OTHERS = [
    ("", "", "reply(fd, rand());", ""),
    ("", "", 'reply(fd, getenv("LAST") != NULL); setenv("LAST", line, 1);', ""),
    ("", 'setenv("C", "0", 1);', 'reply(fd, ++*getenv("C"));', ""),
    ("", "", 'system("echo >> visits");', ""),
    ("", "", "chdir(line);", ""),
    ("", "", "alarm(5);", ""),
    ("", "", "reply(fd, umask(n));", ""),
    ("", "", "int log = dup(1); dup2(fd, 1); usleep(9); write(1, line, n); dup2(log, 1);", ""),
    ("", 'char list[] = "a b c"; strtok(list, " ");',
     'char *next = strtok(NULL, " "); if (next) say(fd, next);', ""),
    ("", "struct in_addr a = {0}; char *last = inet_ntoa(a);",
     "say(fd, last); struct in_addr b = {n}; puts(inet_ntoa(b));", ""),
    ("", "time_t t = 0; struct tm *last = gmtime(&t);",
     "reply(fd, last->tm_sec); time_t u = n; localtime(&u);", ""),
    ("", "", 'FILE *f = fopen("last", "w"); fputs(line, f); usleep(9); fclose(f);', ""),
    ("", "", 'FILE *f = fopen("log", "a"); fputs("x", f); reply(fd, ftell(f)); fclose(f);', ""),
    ("", 'FILE *f = fopen("log", "a");',
     'struct stat s = {0}; stat("log", &s); reply(fd, s.st_size); fputs("x", f); fflush(f);', ""),
    ("", "", 'struct stat s = {0}; stat("log", &s); reply(fd, s.st_size); '
     'dprintf(open("log", O_WRONLY | O_APPEND | O_CREAT, 0600), "x");', ""),
    ("", "", "reply(fd, mkdir(line, 0700));", ""),
    ("", "", 'if (fork() == 0) { write(open("last", O_RDWR), line, n); _exit(0); } wait(NULL);', ""),
    ("", 'int f = open("/proc/self/exe", O_RDONLY);', "char c; read(f, &c, 1); reply(fd, c);", ""),
    ("", 'int f = open("/proc/self/exe", O_RDONLY);', "sendfile(fd, f, NULL, 9);", ""),
    ("FILE *f;", 'f = fopen("/proc/self/exe", "r");', "reply(fd, getc(f));", ""),
    ("FILE *f;", 'f = fopen("/proc/self/exe", "r");', "reply(fd, getc_unlocked(f));", ""),
    ("int ends[2];", "pipe(ends);", "write(ends[1], line, n);", ""),
    ("int ends[2];", "pipe(ends); fcntl(ends[0], F_SETFL, O_NONBLOCK);",
     "int from[2] = {fd, ends[0]}; read(from[n & 1], line, 9);", ""),
    ("", "", "char answer[64]; if (fgets(answer, sizeof answer, stdin)) say(fd, answer);", ""),
    ("", "int earlier = -1;", "write(earlier, line, n); earlier = fd;", ""),
    ('int last; void show(int s) { printf("%d\\n", last); }', "signal(SIGUSR1, show);", "last = n;", ""),
    ("volatile int asked; void ask(int s) { asked = 1; }", "signal(SIGUSR1, ask);",
     "reply(fd, asked); asked = 0;", ""),
    ('int last; void show(void) { printf("%d\\n", last); }', "atexit(show);", "last = n; ", "return 0;"),
    ('int last; __attribute__((destructor)) void show(void) { printf("%d\\n", last); }', "", "last = n;",
     "return 0;"),
    ("", "int last = 0;", "last = n;", 'printf("%d\\n", last);'),
    ("char last[256];", "", "strcpy(last, line);", "puts(last);"),
    ("volatile int ended; void count(int s) { ended++; }", "signal(SIGCHLD, count);",
     "if (fork() == 0) _exit(0); wait(NULL); reply(fd, ended);", ""),
    ("char *text; size_t size;", "FILE *f = open_memstream(&text, &size);",
     "fputc(n, f); fflush(f); reply(fd, size);", ""),
    ("", 'int f = open("tally", O_RDWR | O_CREAT, 0600); char *seen = mmap(0, 99, 1, MAP_SHARED, f, 0);',
     "write(f, line, 1); say(fd, seen);", ""),
    ("", "int left = 5;", "if (--left == 0) exit(0);", ""),
]

HARMLESS = [
    "write(fd, line, n);",
    'printf("got %s", line);',
    "usleep(100);",
    'static char out[300]; snprintf(out, sizeof out, "<%s>", line); say(fd, out);',
    'char out[300]; sprintf(out, "%zu ", n); strcat(out, line); say(fd, out);',
    'char copy[256]; strcpy(copy, line);'
    ' for (char *w = strtok(copy, " "); w; w = strtok(NULL, " ")) say(fd, w);',
    'int a, b; if (sscanf(line, "%d %d", &a, &b) == 2) reply(fd, a + b);',
    "for (size_t i = 0; i < n; i++) line[i] = toupper(line[i]);",
    "time_t then = n; char *date = ctime(&then); if (date) say(fd, date);",
    'int file = open("/etc/passwd", O_RDONLY); char b[99]; for (ssize_t k; '
    '(k = read(file, b, 99)) > 0;) write(fd, b, k); close(file);',
    "static int busy; busy++; usleep(9); busy--;",
    "static char again[256]; if (read_line(fd, again, sizeof again)) say(fd, again);",
    "unsigned hash = 0; for (char *c = line; *c; c++) hash = hash * 33 + *c; reply(fd, hash);",
]

PRELUDE = """
#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include "line.h"
static void reply(int fd, long number) { dprintf(fd, "%ld\\n", number); }
static void say(int fd, const char *text) { write(fd, text, strlen(text)); }
void bump(int *number) { ++*number; }
int descend(int *number, int depth) { return depth == 6 ? ++*number : descend(number, depth + 1) ^ depth; }
__attribute__((noinline)) int next_client(int listener) {
  int fd = accept(listener, NULL, NULL);
  if (fd < 0) perror("accept");
  return fd;
}
"""

LOOPS = [
    "for (;;) { int fd = accept(listener, NULL, NULL); if (fd < 0) continue; BODY close(fd); }",
    "for (;;) { struct sockaddr_in peer; socklen_t size = sizeof peer;"
    " int fd = accept(listener, (struct sockaddr *)&peer, &size); BODY close(fd); }",
    "for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) { BODY }",
    "for (int fd; (fd = next_client(listener)) >= 0; close(fd)) { BODY }",
]
LOOPS_THAT_END = LOOPS[2:]


def stored(rng, is_cleared):
    """A use of storage in some place, as (file level, before the loop, fragment)."""
    use = rng.choice([use for use in USES if not is_cleared or not re.search("fork|rand_r|puts", use)])
    fields = rng.sample(list(FIELDS), len(FIELDS))
    layout = "struct store { %s };\n" % " ".join(FIELDS[name] % name + ";" for name in fields)
    if not is_cleared and "S;" not in use and rng.random() < 0.4:  # Separate variables, perhaps in registers.
        variables = " ".join(f"{FIELDS[name] % ('kept_' + name)} = {{0}};" for name in fields)
        use = use.replace("S.", "kept_")
        return rng.choice([(variables, "", use), ("", variables, use)])
    top, before, name = PLACES[rng.choice([place for place in PLACES if not is_cleared or place != "shared"])]
    use = ("memset(&S, 0, sizeof S); " if is_cleared else "") + use
    return layout + top, before, re.sub(r"\bS\b", name, use)


def program(rng, carries_state):
    after = ""
    if carries_state and rng.random() < 0.3:
        top, before, fragment, after = rng.choice(OTHERS)
    else:
        top, before, fragment = stored(rng, not carries_state)
    # Another use of the same libc buffer would overwrite what is meant to carry over.
    shared = [name for name in ("strtok", "time") if name in before]
    harmless = [text for text in HARMLESS if not any(name in text for name in shared)]
    fragments = [*rng.sample(harmless, rng.randrange(4)), fragment]
    rng.shuffle(fragments)
    work = "\n".join(f"{{ {text} }}" for text in fragments)
    buffer = rng.choice(["char line[256];", "static char line[256];"])
    reader = rng.choice(["if ((n = read_line(fd, line, sizeof line)))",
                         "while ((n = read_line(fd, line, sizeof line)))",
                         "if ((ssize_t)(n = read(fd, line, 255)) > 0 && !(line[n] = 0))"])
    body = f"{buffer} size_t n; {reader} {{\n{work}\n}}"
    declares_locals = any(word in before for word in ("kept", "int ", "char ", "FILE "))
    if top and not declares_locals and rng.random() < 0.5:
        top, body = f"{top}\nvoid serve(int fd) {{ {body} }}", "serve(fd);"
    loop = rng.choice(LOOPS_THAT_END if after else LOOPS).replace("BODY", body)
    return (f"{PRELUDE}{top}\nint main(int argc, char **argv) {{\n{before}\n"
            f"int listener = listen_on(argv[argc - 1]);\n{loop}\n{after}\n}}\n")


def generated(seed, folder):
    """The source of a program, and its build."""
    rng = random.Random(seed)
    carries_state = seed % 3 != 0
    source = folder / f"{'keep' if carries_state else 'serve'}_{seed}.c"
    return survey.write(source, program(rng, carries_state)), rng.choice(survey.BUILDS)


def main(options, folder):
    def case(seed):
        source, build = generated(seed, folder)
        return source.stem, build, survey.examine(survey.compiled(source, build, folder))
    return survey.judge(survey.in_parallel(case, range(options.count)), options.verbose)


if __name__ == "__main__":
    arguments = survey.parser_for(__doc__)
    arguments.add_argument("--count", type=int, default=300)
    survey.run(main, arguments)
