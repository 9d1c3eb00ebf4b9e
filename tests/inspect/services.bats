#!/usr/bin/env bats
# list and --tree, on a service of several processes. The helpers set pid.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
load inspect

# A master that is idle, with two workers that have threads, and a child that is not shimmed.
start_service() {
  background "$BUILD/coshim" bash -c '"$0" 20 & "$0" 10 & env -u LD_PRELOAD sleep 60 & wait' "$THREADED"
  all_started() {
    read -ra children <"/proc/$pid/task/$pid/children" || true
    ((${#children[@]} == 3)) && [[ $(<"/proc/${children[2]}/comm") == sleep ]]
  }
  retry all_started
  started+=("${children[@]}")
  retry tree_holds stats '[.processes[].counters.coroutines] | sort == [0, 11, 21]'
}

tree_holds() { coshim "$1" --tree --json "$pid" | jq -e "$2" >/dev/null; }

@test "--tree covers the workers, and the master points to it" {
  start_service
  run -0 coshim stats "$pid"
  shows '^mode idle$'
  says "at work in 2 descendants of this process: add --tree"
  run -0 coshim stacks "$pid"
  says "see coshim ps --tree $pid"
  run -0 coshim stats --tree "$pid"
  [[ ${lines[0]} == "judgement in 2 of 4 processes (1 not shimmed), 32 threads on "* ]]
  tree_holds ps '[.processes[].coroutines[]] | length == 32'
  run -0 coshim ps --tree "$pid"
  shows "^ *${children[1]} +${children[1]} +threaded "
  run -0 coshim top --tree --count=1 --interval=0.01 "$pid"
  shows '^coroutines +32 '
  says "bash (pid $pid) and 3 other processes; coshim's mode is idle in 1, threads in 2"
  lacks 'add --tree'

  coshim stats --tree --prometheus "$pid" >scraped
  promtool check metrics <scraped
  grep -q "^coshim_info{pid=\"${children[0]}\",.*mode=\"threads\"" scraped
}

@test "--tree counts each live process once, and is plain about a service without threads" {
  compile family '#include <sched.h>
    #include <signal.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    char stack[1 << 16];
    int rest(void* unused) { for (prctl(PR_SET_PDEATHSIG, SIGKILL);;) pause(); }
    int main() {
      if (fork() == 0) rest(0);
      if (fork() == 0) return 0;
      waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOWAIT);
      clone(rest, stack + sizeof stack, 0, 0);  // as for a dry run
      clone(rest, stack + sizeof stack, CLONE_VM | SIGCHLD, 0);  // as by vfork
      write(1, "ready", 5);
      pause();
    }' -D_GNU_SOURCE
  background "$BUILD/coshim" ./family
  retry grep -q ready log
  run -0 coshim top --tree --count=1 --interval=0.01 "$pid"
  [[ ${lines[0]} == "in all 2 processes, no threads, "*": coshim has nothing to do" ]]
  [ "${lines[1]}" = "family (pid $pid) and 1 other process; coshim's mode is idle in 2" ]
  lacks COUNTER
}

@test "a master with threads of its own points to --tree too" {
  background "$BUILD/coshim" bash -c '"$0" 2 & echo $! >worker; exec "$0" 1' "$THREADED"
  retry tree_holds stats '[.processes[].counters.coroutines] == [2, 3]'
  started+=("$(<worker)")
  for command in ps stats 'top --count=1 --interval=0.01'; do
    # shellcheck disable=SC2086
    run -0 coshim $command "$pid"
    says "at work in 1 descendant of this process: add --tree"
  done
}

@test "the root of a tree need not be shimmed, but something in it must be" {
  background bash -c '"$0" "$1" 1 & wait' "$BUILD/coshim" "$THREADED"
  retry tree_holds stats '[.processes[].mode] == ["threads"]'
  started+=("$(tr -d ' ' <"/proc/$pid/task/$pid/children")")
  background sleep 60
  run -125 coshim stats --tree "$pid"
  says "is not running under coshim, nor is any descendant"
}

@test "list shows the shimmed processes and no others" {
  start_service
  run -0 coshim list
  shows "^ *$pid +[0-9]+ +bash +idle +no threads"
  shows "^ *${children[0]} +$pid +threaded +threads +21 threads on "
  lacks "^ *${children[2]} "
  coshim list --json | jq -e "[.processes[] | select(.parent == $pid).mode] == [\"threads\", \"threads\"]"
  coshim list --prometheus | promtool check metrics
}

@test "the documented alerts are valid, and use metrics that exist" {
  sed -n '/^```yaml/,/^```$/{/^```/!p}' "$ROOT/docs/inspecting.md" >alerts.yml
  promtool check rules alerts.yml
  serve "$THREADED" 1
  coshim stats --prometheus "$pid" | awk '$2 == "TYPE" { print $3 }' >known
  run -1 grep -vxFf known <(grep -o 'coshim_[a-z_]*' alerts.yml)
}
