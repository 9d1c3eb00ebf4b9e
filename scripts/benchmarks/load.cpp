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

constexpr char kUsage[] = R"(Usage: load MODE PORT SERVER_PID CONNECTIONS SECONDS [BYTES [BACKEND_PORT]]
  echo, socks, tls, http, memcached   keep each connection open and busy
  churn                               echo, on a new connection for every request
  idle                                one echo on each connection, then only wait
SERVER_PID is read for CPU time and memory. BYTES is from 17 to 65536.
)";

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
    // The first round is not measured: its requests were sent, and partly served, before the clock starts.
    for (Connection& connection : connections_) ask_again(connection);
    while (latencies.size() < connections_.size()) pump(ask_again);
    latencies.clear();

    const double start = now();
    const double cpu_start = microseconds_on(server_clock);
    while (latencies.empty() || now() - start < seconds * 1e6) pump(ask_again);
    const double cpu = microseconds_on(server_clock) - cpu_start;
    const double wall = now() - start;

    std::ranges::sort(latencies);
    printf("cpu_us=%.2f per_second=%.0f p99_ms=%.3f ", cpu / latencies.size(), latencies.size() * 1e6 / wall,
           latencies[latencies.size() * 99 / 100] / 1e3);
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
      {"echo", Protocol::kEcho},          {"churn", Protocol::kEcho},  {"idle", Protocol::kEcho},
      {"socks", Protocol::kSocksEcho},    {"tls", Protocol::kTlsEcho}, {"http", Protocol::kHttp},
      {"memcached", Protocol::kMemcached}};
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
  load.connect_all();
  if (mode == "idle") {
    usleep(seconds * 1e6);
  } else {
    load.keep_busy(server_clock, seconds, mode == "churn");
  }
  printf("kib=%.2f threads=%ld\n", (memory_kib(server) - kib_before) / connections,
         status_field(server, "Threads:"));
  return 0;
}

}  // namespace
}  // namespace coshim

int main(int argc, char** argv) { return coshim::run(argc, argv); }
