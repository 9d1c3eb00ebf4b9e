// hello_microhttpd PORT FILE: answers every request with the file, from a thread per connection.
#include <arpa/inet.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static enum MHD_Result reply(void* path, struct MHD_Connection* connection, const char* url,
                             const char* method, const char* version, const char* upload, size_t* upload_size,
                             void** has_headers) {
  (void)url, (void)method, (void)version, (void)upload, (void)upload_size;
  // The library ends a connection that is answered at the first call.
  if (!*has_headers) {
    *has_headers = path;
    return MHD_YES;
  }
  struct stat status;
  const int file = open(path, O_RDONLY);
  if (fstat(file, &status) != 0) return MHD_NO;
  struct MHD_Response* response = MHD_create_response_from_fd(status.st_size, file);
  const enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
  MHD_destroy_response(response);
  return result;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  if (!MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, reply,
                        argv[2], MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END))
    return 1;
  for (;;) pause();
}
