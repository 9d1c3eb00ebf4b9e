// echo.h: what the echo servers share. Each is run as "echo_SHAPE PORT", and prints the port that it got.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef BUFFER_BYTES
#define BUFFER_BYTES 1024
#endif

static inline int listen_on_loopback(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s PORT (0 for any)\n", argv[0]);
    exit(2);
  }
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  socklen_t length = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  signal(SIGPIPE, SIG_IGN);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(listener, (struct sockaddr*)&address, length) != 0 || listen(listener, 4096) != 0 ||
      getsockname(listener, (struct sockaddr*)&address, &length) != 0) {
    perror("listen");
    exit(1);
  }
  dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
  return listener;
}

static inline void echo_until_closed(int client) {
  char buffer[BUFFER_BYTES];
  for (ssize_t n; (n = read(client, buffer, sizeof buffer)) > 0;) {
    if (write(client, buffer, n) != n) break;
  }
  close(client);
}

// `serve` gets the descriptor as its argument.
static inline _Noreturn void start_a_thread_per_connection(int listener, void* (*serve)(void*)) {
  for (;;) {
    pthread_t thread;
    const int client = accept(listener, NULL, NULL);
    if (client < 0) continue;
    if (pthread_create(&thread, NULL, serve, (void*)(long)client) == 0) {
      pthread_detach(thread);
    } else {
      close(client);
    }
  }
}
