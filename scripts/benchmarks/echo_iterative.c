// The oldest legacy server: one connection at a time.
#include "scripts/benchmarks/echo.h"

int main(int argc, char** argv) {
  const int listener = listen_on_loopback(argc, argv);
  for (;;) {
    const int client = accept(listener, NULL, NULL);
    if (client >= 0) echo_until_closed(client);
  }
}
