/* Files by sendfile, directory listings, a request on the heap, and a configuration read at the start. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "line.h"

struct config {
  char root[256];
  int timeout;
};
struct request {
  int fd;
  char* path;
  char head[4096];
};

static void decode(char* to, const char* from) {
  for (unsigned code; *from; from++) {
    if (*from == '%' && sscanf(from + 1, "%2x", &code) == 1 && from[2])
      *to++ = code, from += 2;
    else
      *to++ = *from;
  }
  *to = 0;
}

static int read_head(struct request* request) {
  size_t used = 0;
  do {
    ssize_t n = read(request->fd, request->head + used, sizeof request->head - 1 - used);
    if (n <= 0) return -1;
    request->head[used += n] = 0;
  } while (!strstr(request->head, "\r\n\r\n"));
  char *rest, *method = strtok_r(request->head, " ", &rest), *target = strtok_r(NULL, " ", &rest);
  if (!method || !target || strcmp(method, "GET") || !(request->path = strdup(target))) return -1;
  decode(request->path, target);
  return strstr(request->path, "..") ? -1 : 0;
}

static void list(int fd, const char* path) {
  DIR* folder = opendir(path);
  if (!folder) return;
  dprintf(fd, "HTTP/1.0 200 OK\r\n\r\n");
  for (struct dirent* entry; (entry = readdir(folder));)
    if (entry->d_name[0] != '.') dprintf(fd, "%s\n", entry->d_name);
  closedir(folder);
}

static void answer(const struct config* config, struct request* request) {
  char path[PATH_MAX];
  struct stat status;
  snprintf(path, sizeof path, "%s%s", config->root, request->path);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return (void)dprintf(request->fd, "HTTP/1.0 404 Not Found\r\n\r\n");
  fstat(file, &status);
  if (S_ISDIR(status.st_mode)) {
    list(request->fd, path);
  } else {
    dprintf(request->fd, "HTTP/1.0 200 OK\r\nContent-Length: %ld\r\n\r\n", (long)status.st_size);
    for (off_t at = 0; at < status.st_size && sendfile(request->fd, file, &at, status.st_size - at) > 0;)
      continue;
  }
  close(file);
}

int main(int argc, char** argv) {
  struct config config = {.timeout = 30};
  getcwd(config.root, sizeof config.root);
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    if (fd < 0) continue;
    struct timeval timeout = {config.timeout, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct request* request = calloc(1, sizeof *request);
    request->fd = fd;
    if (read_head(request) == 0) answer(&config, request);
    free(request->path);
    free(request);
    close(fd);
  }
}
