#include "shim/queue/helper/job.h"

#include "core/stack.h"
#include "shim/status/status.h"

namespace coshim::queue::helper {
namespace {

constexpr size_t kStackBytes = 128 << 10;

struct Scheduler {
  explicit Scheduler(char* stack_top) : stack(stack_top) {}

  Environment environment;
  Loop loop{environment};
  SharedStack stack;
  uint64_t last_id = 0;
};

Scheduler* scheduler = nullptr;

}  // namespace

constinit Jobs jobs;
constinit size_t job_count = 0;

// Closing is not enough, since a worker may have the socket by then.
void Socket::unwatch() { scheduler->environment.poller().unwatch(channel_, fd()); }

Fd Socket::release() {
  unwatch();
  return std::move(fd_);
}

Job::Job(Fd fd) : Coroutine(scheduler->environment), socket(std::move(fd)), id(++scheduler->last_id) {
  jobs.push_back(*this);
  ++job_count;
}

Job::~Job() {
  jobs.remove(*this);
  --job_count;
}

void Job::destroy() {
  const size_t size = size_;
  this->~Job();
  release(this, size);
}

bool Job::schedule() {
  const auto enter = [](void* self) {
    Job& job = *static_cast<Job*>(self);
    job.run();
    job.has_returned_ = true;
    job.suspend();
  };
  if (!context.start_on(scheduler->stack, enter, this)) {
    destroy();
    return false;
  }
  environment().schedule(*this, &scheduler->loop);
  return true;
}

void Job::wait(uint32_t events, Nanoseconds deadline, Socket* input) {
  constexpr Nanoseconds kRetry = 10 * kMillisecond;
  const auto join = [&](Socket& each, uint32_t wanted) {
    Poller& poller = environment().poller();
    if (!poller.is_watching(each.channel_, wanted) && poller.watch(each.channel_, each.fd(), wanted) != 0)
      deadline = std::min(deadline, now() + kRetry);
    each.channel_.join(*this, each.waiter_, wanted, each.channel_.edges());
  };
  arm();
  if (events != 0) join(socket, events);
  if (input) join(*input, Channel::kReadable);
  park(events & EPOLLOUT ? WaitReason::kWrite : WaitReason::kRead, socket.fd(), {deadline});
  socket.channel_.leave(socket.waiter_);
  if (input) input->channel_.leave(input->waiter_);
}

long Job::open_loop() {
  const Stack stack = Stack::map(kStackBytes);
  scheduler = stack ? create<Scheduler>(stack.top) : nullptr;
  if (!scheduler) return -ENOMEM;
  scheduler->loop.acquire_slot();
  return scheduler->environment.open();
}

void Job::run_loop() {
  for (;;) {
    auto* job = static_cast<Job*>(scheduler->loop.next());
    if (!job) continue;
    scheduler->loop.run(*job);
    if (job->has_returned_ && job->state != State::kReady) job->destroy();
  }
}

}  // namespace coshim::queue::helper
