/* A list of everything received, with its head in a heap object. */
#include "line.h"

struct node {
  struct node* next;
  char line[256];
};

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  struct node** volatile head = calloc(1, sizeof *head);
  for (;;) {
    int fd = accept(listener, NULL, NULL), length = 0;
    struct node* node = malloc(sizeof *node);
    if (read_line(fd, node->line, sizeof node->line)) {
      node->next = *head;
      *head = node;
      for (; node; node = node->next) length++;
      dprintf(fd, "%d\n", length);
    }
    free(node);
    close(fd);
  }
}
