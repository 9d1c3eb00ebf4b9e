// However a process ends just after a write, the peer gets the bytes, and then the end that Linux gives.
#include "tests/behaviour/support/habits.h"

static int ends[2], listener;
static atomic_bool private_flag, *has_written = &private_flag;
static Action ending;
static enum { kPlain, kUnreadInput, kLingers, kStates } state;

static void spin(void) {
  for (*has_written = true; *has_written;) {
  }
}

static void pipeline_and_kill(void) {
  while (!*has_written) sched_yield();
  put(ends[1], "more");
  kill(getpid(), SIGKILL);
}

// Another thread learns of the write, and is the peer too.
static void spin_for_thread(void) { spin(); }

static void leave(void) { _exit(0); }
static void crash(void) { *(volatile char*)forbidden_page() = 0; }
static void kill_self(void) { kill(getpid(), SIGKILL); }
static void replace_program(void) { execl("/bin/true", "true", NULL); }

static void fork_and_leave(void) {
  CHECK_OK(fork());
  _exit(0);
}

static void write_and_end(void) {
  set_limit(RLIMIT_CORE, 0);
  start_runtime();
  ends[0] = CHECK_OK(accept(listener, NULL, NULL));
  practise_replies(ends);
  if (state == kLingers) set_abortive_close(ends[0]);
  if (state == kUnreadInput) put(ends[1], "unread");
  if (state == kUnreadInput) AWAIT(queued_bytes(ends[0], FIONREAD) != 0);
  if (ending == spin_for_thread) spawn(pipeline_and_kill);
  put_part(ends[0], "head");
  ending();
}

int main(void) {
  const Action endings[] = {leave,           crash,          abort,           kill_self,
                            replace_program, fork_and_leave, spin_for_thread, spin};
  start_runtime();
  listener = tcp_listener();
  for (int i = 0; i < COUNT(endings) * kStates * 2; i++) {
    ending = endings[i / kStates / 2];
    writes_vectors = i / kStates % 2;
    state = i % kStates;
    has_shared_memory = ending == spin;
    if (has_shared_memory) has_written = shared_memory(sizeof *has_written);
    ends[1] = tcp_client(listener);
    const pid_t child = fork_child(write_and_end);
    if (ending == spin) {
      for (const long give_up = now_ms() + 15000; !*has_written; usleep(20)) CHECK_LE(now_ms(), give_up);
      put(ends[1], "more");
      CHECK_0(kill(child, SIGKILL));
    }
    printf("%d: status %d\n", i, status_of(child) & 0xff7f);
    expect_text(ends[1], "head");
    const bool is_orderly = state == kPlain && ending != spin && ending != spin_for_thread;
    is_orderly ? CHECK_0(read_byte(ends[1])) : CHECK_FAILS(read_byte(ends[1]), ECONNRESET);
    CHECK_0(close(ends[1]));
  }
}
