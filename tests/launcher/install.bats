#!/usr/bin/env bats
load launcher

@test "an installed tree works after it has moved" {
  cmake --install "$BUILD" --prefix "$PWD/first"
  mv first moved
  ls moved/share/{man/man1/coshim.1,bash-completion/completions/coshim,zsh/site-functions/_coshim}
  LAUNCHER=moved/bin/coshim run -0 coshim printenv LD_PRELOAD
  [[ $output == "$(pwd -P)"/moved/lib*/libcoshim.so ]]
  runs_coroutines moved/bin/coshim
}

@test "the Debian package names its dependencies, and its contents work" {
  timeout 120 cpack --config "$BUILD/CPackConfig.cmake" -B "$PWD" -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd
  run -0 dpkg-deb --field coshim_*.deb Depends
  says libc6
  says libelf
  says "$(dpkg-query -W -f '${Depends}' libzydis-dev | grep -o 'libzydis[0-9.]*')"
  dpkg-deb --extract coshim_*.deb root
  ls root/usr/share/{zsh/vendor-completions/_coshim,doc/coshim/deploying.md}
  ls root/usr/{lib*/libcoshim-co.so.0,include/coshim/co_routine.h,share/man/man1/coshim.1}
  ls root/usr/share/{bash-completion/completions/coshim,gdb/auto-load/usr/lib*/libcoshim.so-gdb.py}
  runs_coroutines root/usr/bin/coshim
}
