/* One getline buffer serves every client, and longjmp ends a conversation. */
#include <setjmp.h>
#include "line.h"

static jmp_buf client_gone;

static const char* next_line(FILE* in) {
  static char* line;
  static size_t capacity;
  if (getline(&line, &capacity, in) < 0) longjmp(client_gone, 1);
  return line;
}

static void serve(FILE* in) {
  if (setjmp(client_gone) != 0) return;
  for (;;) dprintf(fileno(in), "%s", next_line(in));
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    FILE* in = fdopen(accept(listener, NULL, NULL), "r");
    if (!in) continue;
    serve(in);
    fclose(in);
  }
}
