// A closed-loop load on loopback, with one request in flight on each connection. Prints key=value pairs.
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <vector>

#include "scripts/benchmarks/client.h"
#include "scripts/benchmarks/measure.h"

namespace coshim {
namespace {

constexpr char kUsage[] =
    R"(Usage: load [--slices] MODE PORT SERVER_PID CONNECTIONS SECONDS [BYTES [BACKEND_PORT]]
  echo, socks, tls, memcached         keep each connection open and busy
  churn                               echo, on a new connection for every request
  idle                                one echo on each connection, then only wait
SERVER_PID is read for CPU time and memory. BYTES is from 17 to 65536.
With --slices, it prints a line once connected, and then measures once for each line on stdin.
)";

// A cycle is as many replies as there are connections.
constexpr size_t kWarmUpCycles = 2;
constexpr size_t kLeastCycles = 3;
constexpr double kWarmUpMicroseconds = 10'000;

struct Connection : Client {
  double asked_at = 0;
};

double now() { return microseconds_on(CLOCK_MONOTONIC); }

class Load {
 public:
  Load(const Service& service, size_t connections) : service_(service), connections_(connections) {}

  // One at a time and with a request each, so that the server has really taken every one on.
  void connect_all() {
    for (Connection& connection : connections_) {
      open(connection);
      connection.ask();
      for (bool answered = false; !answered;) pump([&](Connection&) { answered = true; });
    }
  }

  // Leaves a request in flight on each connection.
  void keep_busy(clockid_t server_clock, double seconds, bool reconnect) {
    std::vector<float> latencies;
    const auto ask_again = [&](Connection& connection) {
      const double time = now();
      if (connection.asked_at != 0) latencies.push_back(time - connection.asked_at);
      connection.asked_at = time;
      if (reconnect) {
        connection.close();
        open(connection);
      }
      connection.ask();
    };
    // Not measured: the server's caches are cold, and the first requests come all at once.
    const double woken = now();
    for (Connection& connection : connections_) {
      connection.asked_at = 0;
      ask_again(connection);
    }
    while (latencies.size() < kWarmUpCycles * connections_.size() || now() - woken < kWarmUpMicroseconds)
      pump(ask_again);
    latencies.clear();

    const double start = now();
    const double cpu_start = microseconds_on(server_clock);
    while (latencies.size() < kLeastCycles * connections_.size() || now() - start < seconds * 1e6)
      pump(ask_again);
    const double cpu = microseconds_on(server_clock) - cpu_start;
    const double wall = now() - start;

    std::ranges::sort(latencies);
    printf("cpu_us=%.3f per_second=%.0f p99_ms=%.3f ", cpu / latencies.size(), latencies.size() * 1e6 / wall,
           latencies[latencies.size() * 99 / 100] / 1e3);
  }

  void drain() {
    for (size_t left = connections_.size(); left > 0;) pump([&](Connection&) { --left; });
  }

 private:
  void open(Connection& connection) {
    connection.open(service_);
    epoll_event event{EPOLLIN | EPOLLET, {&connection}};
    if (epoll_ctl(poller_, EPOLL_CTL_ADD, connection.fd(), &event) != 0) err(1, "epoll_ctl");
  }

  void pump(const auto& on_reply) {
    epoll_event events[256];
    const int ready = epoll_wait(poller_, events, std::size(events), 10'000);
    if (ready == 0) errx(1, "no reply for 10 s");
    for (int i = 0; i < ready; ++i) {
      auto& connection = *static_cast<Connection*>(events[i].data.ptr);
      if (connection.collect()) on_reply(connection);
    }
  }

  Service service_;
  std::vector<Connection> connections_;
  int poller_ = epoll_create1(0);
};

int run(int argc, char** argv) {
  const std::map<std::string_view, Protocol> protocols = {
      {"echo", Protocol::kEcho},       {"churn", Protocol::kEcho},  {"idle", Protocol::kEcho},
      {"socks", Protocol::kSocksEcho}, {"tls", Protocol::kTlsEcho}, {"memcached", Protocol::kMemcached}};
  const bool in_slices = argc > 1 && std::string_view(argv[1]) == "--slices";
  if (in_slices) {
    --argc;
    ++argv;
  }
  const int bytes = argc > 6 ? atoi(argv[6]) : 64;
  if (argc < 6 || !protocols.contains(argv[1]) || atoi(argv[4]) < 1 || bytes < 17 || bytes > 65536) {
    fputs(kUsage, stderr);
    return 2;
  }
  const std::string_view mode = argv[1];
  const pid_t server = atoi(argv[3]);
  const int connections = atoi(argv[4]);
  const double seconds = atof(argv[5]);
  clockid_t server_clock;
  if (clock_getcpuclockid(server, &server_clock) != 0) errx(1, "there is no process %d", server);

  Load load({protocols.at(mode), static_cast<uint16_t>(atoi(argv[2])),
             static_cast<uint16_t>(argc > 7 ? atoi(argv[7]) : 0), static_cast<size_t>(bytes)},
            connections);
  const double kib_before = memory_kib(server);
  const double kernel_kib_before = kernel_memory_kib(server);
  load.connect_all();
  const auto measure = [&] {
    if (mode == "idle") {
      usleep(seconds * 1e6);
    } else {
      load.keep_busy(server_clock, seconds, mode == "churn");
    }
    printf("kib=%.2f kernel_kib=%.2f threads=%ld", (memory_kib(server) - kib_before) / connections,
           (kernel_memory_kib(server) - kernel_kib_before) / connections, status_field(server, "Threads:"));
    if (mode != "idle") load.drain();
    putchar('\n');
  };
  if (!in_slices) {
    measure();
    return 0;
  }
  setlinebuf(stdout);
  printf("threads=%ld\n", status_field(server, "Threads:"));
  for (int letter; (letter = getchar()) != EOF;) {
    if (letter == '\n') measure();
  }
  return 0;
}

}  // namespace
}  // namespace coshim

int main(int argc, char** argv) { return coshim::run(argc, argv); }
