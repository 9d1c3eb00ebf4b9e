/* A line protocol: strtok, a table of function pointers, and an argument vector. */
#include "line.h"

static int add(FILE* out, int count, char** words) {
  long sum = 0;
  for (int i = 1; i < count; i++) sum += strtol(words[i], NULL, 10);
  return fprintf(out, "%ld\n", sum) > 0;
}

static int reverse(FILE* out, int count, char** words) {
  if (count < 2) return 1;
  for (char *a = words[1], *z = a + strlen(a) - 1; a < z; a++, z--) {
    char c = *a;
    *a = *z, *z = c;
  }
  return fprintf(out, "%s\n", words[1]) > 0;
}

static int by_name(const void* a, const void* b) { return strcmp(*(char* const*)a, *(char* const*)b); }

static int sort(FILE* out, int count, char** words) {
  qsort(words + 1, count - 1, sizeof *words, by_name);
  for (int i = 1; i < count; i++) fprintf(out, "%s\n", words[i]);
  return 1;
}

static int quit(FILE* out, int count, char** words) { return fputs("bye\n", out), 0; }

static const struct command {
  const char* name;
  int (*run)(FILE*, int, char**);
} commands[] = {{"add", add}, {"reverse", reverse}, {"sort", sort}, {"quit", quit}};

static int obey(FILE* out, char* line) {
  char* words[16];
  int count = 0;
  for (char* word = strtok(line, " \r\n"); word && count < 16; word = strtok(NULL, " \r\n"))
    words[count++] = word;
  for (size_t i = 0; count > 0 && i < sizeof commands / sizeof *commands; i++) {
    if (strcmp(words[0], commands[i].name) == 0) return commands[i].run(out, count, words);
  }
  return fputs("what?\n", out) >= 0;
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (int fd; (fd = accept(listener, NULL, NULL)) != -1;) {
    char line[256];
    FILE *in = fdopen(fd, "r"), *out = fdopen(dup(fd), "w");
    setlinebuf(out);
    while (fgets(line, sizeof line, in) && obey(out, line)) continue;
    fclose(out);
    fclose(in);
  }
}
