// Many threads read one descriptor. Each item reaches one of them, however many come at once, and the end
// reaches them all. The same goes for room in a pipe that many are writing to.
#include <limits.h>
#include <sys/eventfd.h>

#include "tests/behaviour/harness.h"

enum { kReaders = 200, kItems = 400 };

static int ends[2];
static atomic_int items;
static atomic_bool is_over;

static void read_one_at_a_time(void) {
  uint64_t item;
  while (read(ends[0], &item, sizeof item) > 0 && !is_over) ++items;
}

// Keeps its reader, so the next item needs another.
static void read_once(void) {
  uint64_t item;
  CHECK_EQ(read(ends[0], &item, sizeof item), sizeof item);
}

static void put_items(int count) {
  for (const uint64_t one = 1; count-- > 0;) CHECK_EQ(write(ends[1], &one, sizeof one), sizeof one);
}

static void check(void (*end)(void)) {
  pthread_t readers[kReaders];
  for (int i = 0; i < kReaders; i++) readers[i] = spawn(read_once);
  await_blocked(readers[kReaders - 1]);
  put_items(kReaders);
  for (int i = 0; i < kReaders; i++) join(readers[i]);

  items = is_over = 0;
  for (int i = 0; i < kReaders; i++) readers[i] = spawn(read_one_at_a_time);
  await_blocked(readers[kReaders - 1]);
  for (int i = 1; i <= kItems; i++) {
    put_items(1);
    while (items < i) usleep(10);
  }
  is_over = true;
  end();
  for (int i = 0; i < kReaders; i++) join(readers[i]);
  CHECK_EQ(items, kItems);
}

static void close_writer(void) { CHECK_0(close(ends[1])); }
static void shut_reader(void) { CHECK_0(shutdown(ends[0], SHUT_RD)); }
static void put_for_all(void) { CHECK_0(eventfd_write(ends[1], kReaders)); }

static void write_page(void) {
  static const char page[PIPE_BUF];
  CHECK_EQ(write(ends[1], page, sizeof page), sizeof page);
}

static void check_writers(void) {
  pthread_t writers[kReaders];
  CHECK_0(pipe(ends));
  for (int i = 0; i < kReaders; i++) writers[i] = spawn(write_page);
  await_blocked(writers[kReaders - 1]);
  char pages[4 * PIPE_BUF];
  for (long left = kReaders * PIPE_BUF; left > 0; usleep(10))
    left -= read(ends[0], pages, left % 3 ? PIPE_BUF : sizeof pages);
  for (int i = 0; i < kReaders; i++) join(writers[i]);
}

int main(void) {
  check_writers();
  CHECK_0(pipe(ends));
  check(close_writer);
  CHECK_0(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
  check(shut_reader);
  ends[0] = ends[1] = eventfd(0, EFD_SEMAPHORE);
  check(put_for_all);
}
