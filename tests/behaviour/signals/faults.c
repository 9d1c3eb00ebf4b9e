// A fault goes to the thread that caused it, whose handler may repair the page or edit the registers.
#include <ucontext.h>

#include "tests/behaviour/harness.h"

static __thread char* page;
static __thread volatile int faults;

HANDLER(repair) {
  CHECK(info->si_addr == page && info->si_code == SEGV_ACCERR);
  sleep_ms(1);
  CHECK_0(mprotect(page, 4096, PROT_WRITE));
  faults++;
}

HANDLER(emulate) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  registers[REG_RIP] += 2;
  registers[REG_RAX] = number;
}

static void write_to_page(long value) {
  page = forbidden_page();
  *(volatile char*)page = value;
  atomic_signal_fence(memory_order_seq_cst);
  CHECK(faults == 1 && *page == value);
}

static void run_bad_instructions(void) {
  long result;
  __asm__ volatile("ud2" : "=a"(result));
  CHECK_EQ(result, SIGILL);
  __asm__ volatile("movl (%%rax), %%eax" : "=a"(result) : "0"(0L));
  CHECK_EQ(result, SIGSEGV);
}

static void fault_while_blocked(void) {
  mask(SIG_BLOCK, SIGSEGV);
  set_limit(RLIMIT_CORE, 0);
  join(spawn(run_bad_instructions));
}

int main(void) {
  handle(SIGSEGV, repair, 0);
  in_parallel(4, write_to_page);
  handle(SIGSEGV, emulate, 0);
  handle(SIGILL, emulate, 0);
  on_new_and_main_thread(run_bad_instructions);
  CHECK_DIES_OF(fork_child(fault_while_blocked), SIGSEGV);
}
