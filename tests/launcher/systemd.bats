#!/usr/bin/env bats
# The recipe in docs/deploying.md, under a real systemd in namespaces of its own.
# shellcheck disable=SC2016
load launcher

inside() { timeout 60 nsenter --all --target "$init" "$@"; }

find_init() { init=$(tr -d ' ' <"/proc/$outer/task/$outer/children") && [[ $init && $(<"/proc/$init/comm") == systemd ]]; }

boot() {
  unshare --pid --mount --net --cgroup --fork test -x /lib/systemd/systemd || skip "needs root and systemd"
  cgroup=$(findmnt -fnt cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/coshim-test-$$
  mkdir "$cgroup" || skip "needs a cgroup"
  mkdir units
  DESTDIR=$PWD/units/tree cmake --install "$BUILD" --prefix /usr >/dev/null
  "$BATS_TEST_DIRNAME/boot_systemd" "$PWD" "$cgroup" 3>&- &
  outer=$!
  retry find_init
  retry inside systemctl is-active --quiet default.target
  inside sh -c 'ip link set lo up && cp -r /run/units/tree/usr /'
}

teardown() {
  [[ -z ${outer-} ]] || kill -KILL "$outer"
  [[ ! -d ${cgroup-} ]] || retry find "$cgroup" -depth -type d -delete
}

# edit LINE...: as systemctl edit does, with the documented lines first.
edit() {
  { sed -n '/^```ini/,/^```$/{/^```/!p}' "$ROOT/docs/deploying.md" && printf '%s\n' "$@"; } |
    inside sh -c 'mkdir -p "$0" && cat >"$0/override.conf"' /etc/systemd/system/socks.service.d
  inside systemctl daemon-reload
}

# serves_in MODE
serves_in() {
  greet() { inside bash -c 'exec 3<>/dev/tcp/127.0.0.1/1080 && printf "\5\1\0" >&3 && head -c 1 <&3 | grep -q $'"'\5'"; }
  inside systemctl restart socks
  retry greet
  inside sh -c 'coshim stats --tree "$(systemctl show --value -p MainPID socks)"' | grep -x "mode $1"
}

@test "a hardened unit runs its server under coshim, as the docs say" {
  boot
  printf '%s\n' '[Service]' Type=exec ExecStart=/usr/bin/microsocks User=nobody NoNewPrivileges=yes \
    ProtectSystem=strict MemoryDenyWriteExecute=yes NoExecPaths=/ 'ExecPaths=/usr/bin/microsocks /usr/lib' \
    SystemCallFilter=@system-service 'SystemCallFilter=~@privileged @resources' >units/socks.service
  inside systemctl start socks
  run -0 inside sh -c 'coshim check --seconds=0.1 "$(systemctl show --value -p MainPID socks)"'
  says "its unit has MemoryDenyWriteExecute=yes"

  edit
  run -1 inside systemctl restart socks
  [ "$(inside systemctl show --value -p ExecMainStatus socks)" = 203 ]
  edit ExecPaths=/usr/bin/coshim
  serves_in native
  retry inside journalctl --quiet --unit=socks --grep='^coshim: running natively'
  edit ExecPaths=/usr/bin/coshim MemoryDenyWriteExecute=no
  serves_in threads
}
