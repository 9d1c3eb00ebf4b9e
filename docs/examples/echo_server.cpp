// An echo server on loopback, with a coroutine for each connection. Usage: echo_server [PORT]
#include <arpa/inet.h>
#include <co_routine.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

static void* serve(void* argument) {
  const int client = static_cast<int>(reinterpret_cast<intptr_t>(argument));
  co_enable_hook_sys();
  char buffer[1024];
  for (ssize_t size; (size = read(client, buffer, sizeof buffer)) > 0;) {
    if (send(client, buffer, size, MSG_NOSIGNAL) != size) break;
  }
  close(client);
  return nullptr;
}

static void* accept_clients(void* listener) {
  for (;;) {
    const int client = co_accept(*static_cast<int*>(listener), nullptr, nullptr);
    if (client < 0) {
      co_sleep(10);  // Out of descriptors, most likely.
    } else if (co_spawn(nullptr, nullptr, serve, reinterpret_cast<void*>(intptr_t{client})) != 0) {
      close(client);
    }
  }
}

int main(int argc, char** argv) {
  sockaddr_in address = {AF_INET, htons(argc > 1 ? std::atoi(argv[1]) : 0), {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, generic, size) != 0 || listen(listener, 4096) != 0) {
    std::perror("listen");
    return 1;
  }
  getsockname(listener, generic, &size);
  dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
  co_spawn(nullptr, nullptr, accept_clients, &listener);
  return co_run();
}
