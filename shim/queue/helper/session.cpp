#include "shim/queue/helper/session.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "core/message.h"
#include "shim/queue/helper/drain.h"
#include "shim/queue/helper/held_client.h"
#include "shim/queue/helper/wakeup.h"
#include "shim/status/status.h"
#include "shim/status/text_file.h"

namespace coshim::queue::helper {
namespace {

constexpr Nanoseconds kTick = 100 * kMillisecond;
constexpr Nanoseconds kIdleBeforeExit = 10 * kSecond;
constexpr Nanoseconds kLongestWaitForProof = 5 * kSecond;
constexpr size_t kSpareDescriptors = 16;

size_t most_descriptors = 0;
pid_t own_pid = 0;
pid_t master = 0;

// An epoll set does not keep its files open. So this one shows whether any process still has the listener,
// while the helper itself never keeps a port in use.
class Listeners {
 public:
  long open() {
    set_ = raw::call(SYS_epoll_create1, 0);
    slot_ = raw::call(SYS_fcntl, set_, F_DUPFD, 0);
    return std::min(slot_, 0L);
  }

  // Always under one number, so that each is added once.
  void add(int listener) {
    epoll_event no_events{};
    raw::call(SYS_dup3, listener, slot_, 0);
    raw::call(SYS_epoll_ctl, set_, EPOLL_CTL_ADD, slot_, &no_events);
    raw::call(SYS_dup3, set_, slot_, 0);
  }

  [[gnu::noinline]] bool are_all_closed() const {
    TextFile entries(Line("/proc/self/fdinfo/", set_).c_str());
    while (const auto line = entries.next_line()) {
      if (line->starts_with("tfd:")) return false;
    }
    return entries.is_open();
  }

  uint64_t latest_inode = 0;

 private:
  long set_ = -1;
  long slot_ = -1;
};

constinit Listeners listeners;
constinit Address own_address;

// The latest to have linked.
pid_t workers[64] = {};

void note_worker(pid_t pid) {
  static constinit size_t next = 0;
  if (std::ranges::count(workers, pid) == 0) workers[next++ % std::size(workers)] = pid;
}

// A service manager that keeps the listener itself waits for every process to end before it starts the next.
// The signal stays blocked, so it counts only once the server has obeyed it too. A master may have sent it to
// its whole group only to replace the workers.
bool is_service_stopped() {
  uint64_t pending = 0;
  raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  const auto has_gone = [](pid_t pid) { return pid == 0 || raw::call(SYS_kill, pid, 0) == -ESRCH; };
  return (pending & bit_of(SIGTERM)) && has_gone(master) && std::ranges::all_of(workers, has_gone);
}

// A held client has one descriptor and a drain has two.
bool has_room(size_t spare) { return 2 * job_count - status.held_clients + spare < most_descriptors; }

class Session final : public Job {
 public:
  using Job::Job;

 private:
  void run() override;
  bool receive(bool is_first = false);
  bool admit_worker();
  bool reply(Message answer, int client = -1);
  bool refuse(long error) { return reply({.kind = Message::kNo, .error = static_cast<int>(-error)}); }
  bool answer();
  bool hold();
  bool give_client();
  bool give_upload();
  bool ask_question();
  bool start_drain();
  bool can_give() const;

  Received request_;
  Fd listener_;
  pid_t worker_ = 0;
  bool has_claimed_ = false;
};

bool Session::receive(bool is_first) {
  long result = 0;
  // Anyone can connect, and must not keep a descriptor for long without proof.
  const Nanoseconds deadline = is_first ? since + kLongestWaitForProof : kNever;
  while ((result = receive_message(socket.fd(), request_, is_first)) == -EAGAIN && now() < deadline)
    wait(Channel::kReadable, deadline);
  return result == 0;
}

bool Session::admit_worker() {
  if (!receive(true)) return false;
  listener_ = std::move(request_.listener);
  if (helper_address(listener_.get()).bytes() != own_address.bytes() ||
      kernel::option<int>(listener_.get(), SOL_SOCKET, SO_ACCEPTCONN) == 0)
    return false;
  // A TCP socket's family and address can be had by anyone in a network namespace of their own.
  if (Address::of(listener_.get()).is_inet() && !wakeup::is_in_own_network(listener_.get()))
    return refuse(-ENETUNREACH), false;
  worker_ = kernel::option<ucred>(socket.fd(), SOL_SOCKET, SO_PEERCRED).pid;
  note_worker(worker_);
  const uint64_t inode = kernel::inode_of(listener_.get());
  if (std::exchange(listeners.latest_inode, inode) == inode) return true;
  // A new server on the same port does not get the clients of the last.
  const bool is_new_server = listeners.are_all_closed();
  listeners.add(listener_.get());
  if (is_new_server) held::reset_all();
  return true;
}

// The last client goes only in exchange for the wake-up, or a later accept would find that alone and block.
// A full helper cannot wait for that.
bool Session::can_give() const {
  return !held::ready.empty() && (has_claimed_ || !has_room(kSpareDescriptors) || !wakeup::is_queued() ||
                                  held::ready.front() != held::ready.back());
}

bool Session::reply(Message answer, int client) {
  answer.has_clients = status.held_clients != 0;
  answer.has_work = !held::ready.empty();
  answer.helper = own_pid;
  return send_message(socket.fd(), answer, client) == 0;
}

bool Session::hold() {
  if (!has_room(kSpareDescriptors / 2)) return refuse(-EMFILE);
  if (const long error = wakeup::prepare(listener_.get(), request_.client.get())) return refuse(error);
  // Linux would serve the oldest first, and a later client may be waiting for its answer.
  if (!has_room(kSpareDescriptors)) held::release_oldest();
  if (!start<HeldClient>(std::move(request_.client), request_.message)) return refuse(-ENOMEM);
  yield();
  return reply({Message::kYes});
}

bool Session::give_client() {
  HeldClient& client = *held::ready.pop_front();
  if (reply({.kind = Message::kClient, .id = client.bytes, .time = client.silent_for, .peer = client.peer},
            client.socket.fd()) &&
      receive() && request_.message.kind == Message::kTaken) {
    client.destroy();
  } else {
    held::ready.push_front(client);
  }
  return false;
}

// The claim saves a wake-up for a client that has its worker already.
bool Session::give_upload() {
  if (!std::exchange(has_claimed_, true)) ++held::claims;
  while (HeldClient* sender = held::ready.empty() ? held::oldest_sender() : nullptr) {
    sender->release();
    yield();
  }
  return held::ready.empty() ? refuse(0) : give_client();
}

bool Session::ask_question() {
  const Nanoseconds began = now();
  held::is_question_taken = true;
  const bool is_answered =
      reply({.kind = Message::kQuestion, .peer = held::question->peer}, held::question->socket.fd()) &&
      receive() && request_.message.kind == Message::kForecast;
  const Forecast forecast = is_answered ? request_.message.forecast : Forecast{};
  held::is_question_taken = false;
  held::pace_questions(now() - began, forecast);
  if (held::question) held::question->apply(forecast);
  yield();
  return is_answered && reply({Message::kYes});
}

bool Session::start_drain() {
  if (!has_room(kSpareDescriptors)) return refuse(-EMFILE);
  Fd link(raw::call(SYS_fcntl, socket.fd(), F_DUPFD, 0));
  const auto* drain =
      link ? start<Drain>(std::move(request_.client), std::move(link), worker_, request_.message.time)
           : nullptr;
  if (!drain) return refuse(-ENOMEM);
  reply({.kind = Message::kYes, .id = drain->id});
  return false;
}

// False when the link has served its purpose.
bool Session::answer() {
  const Message& message = request_.message;
  switch (message.kind) {
    case Message::kIsSending:
      if (held::ready.empty() && !held::oldest_sender()) return refuse(0);
      break;
    case Message::kTakeUpload:
      return give_upload();
    case Message::kClaim:
      if (!wakeup::claim(message.peer)) return refuse(0);
      if (!std::exchange(has_claimed_, true)) ++held::claims;
      break;
    case Message::kHold:
    case Message::kPutBack:
      return hold();
    case Message::kTake:
      if (can_give()) return give_client();
      return has_claimed_ && held::question && !held::is_question_taken ? ask_question() : refuse(0);
    case Message::kStop:
      held::release_all();
      yield();
      break;
    case Message::kDrain:
      return start_drain();
    case Message::kShutdown:
      Drain::shut_down(message.id);
      break;
    case Message::kAwait:
      listener_ = Fd();
      while (!Drain::settle(worker_, since) && now() - since < message.time)
        wait(0, now() + 5 * kMillisecond);
      break;
    default:
      break;
  }
  return reply({Message::kYes});
}

void Session::run() {
  for (bool goes_on = admit_worker(); goes_on;) goes_on = answer() && receive();
  held::claims -= has_claimed_;
  held::call_worker();
}

class Rendezvous final : public Job {
 public:
  using Job::Job;

 private:
  void run() override {
    for (Nanoseconds next_tick = now() + kTick;; wait(Channel::kReadable, next_tick)) {
      while (Fd link{raw::call(SYS_accept4, socket.fd(), nullptr, nullptr, SOCK_NONBLOCK)}) {
        start<Session>(std::move(link));
        since = now();
      }
      if (now() < next_tick) continue;
      next_tick = now() + kTick;
      tick();
    }
  }

  // A worker whose link is still in the socket's queue finds it reset, and starts another helper.
  void tick() {
    wakeup::check();
    Drain::are_orphans = listeners.are_all_closed() || is_service_stopped();
    if (Drain::are_orphans || wakeup::is_futile()) held::reset_all();
    held::call_worker();
    if (job_count != 1 || wakeup::is_outstanding()) {
      since = now();
    } else if (Drain::are_orphans || now() - since > kIdleBeforeExit) {
      raw::call(SYS_exit_group, 0);
    }
  }
};

}  // namespace

long serve_workers(Fd rendezvous, pid_t parent_of_worker) {
  master = parent_of_worker;
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  most_descriptors = limit.rlim_cur = limit.rlim_max;
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, nullptr);
  own_pid = raw::call(SYS_getpid);
  own_address = Address::of(rendezvous.get());
  Drain::read_memory_limits();
  if (const long error = listeners.open()) return error;
  if (const long error = Job::open_loop()) return error;
  if (!Job::start<Rendezvous>(std::move(rendezvous))) return -ENOMEM;
  Job::run_loop();
}

}  // namespace coshim::queue::helper
