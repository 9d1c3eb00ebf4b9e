// Follows the kernel's rules for AT_SECURE: see ld.so(8), execve(2) and capabilities(7).
#include "launcher/privilege.h"

#include <endian.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace coshim {
namespace {

bool no_new_privileges() { return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1; }

bool gains_capabilities(const vfs_cap_data& file) {
  if (getuid() == 0) return false;
  if ((le32toh(file.magic_etc) & VFS_CAP_FLAGS_EFFECTIVE) != 0) return true;

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct own[VFS_CAP_U32] = {};
  syscall(SYS_capget, &header, own);
  for (int i = 0; i < VFS_CAP_U32; ++i) {
    const auto offered =
        le32toh(file.data[i].permitted) | (le32toh(file.data[i].inheritable) & own[i].inheritable);
    if ((no_new_privileges() ? offered & own[i].permitted : offered) != 0) return true;
  }
  return false;
}

}  // namespace

Privilege privilege_of(const std::string& path) {
  struct stat file;
  struct statvfs mount;
  if (stat(path.c_str(), &file) != 0) return {};
  if (statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0) return {};

  // Capabilities that belong to another user namespace have a longer attribute, and do not apply.
  vfs_cap_data capabilities{};
  const bool capable = getxattr(path.c_str(), "security.capability", &capabilities, sizeof capabilities) > 0;
  const bool sets_uid = (file.st_mode & S_ISUID) != 0;
  const bool sets_gid = (file.st_mode & S_ISGID) != 0 && (file.st_mode & S_IXGRP) != 0;

  const struct {
    bool present;
    const char* kind;
    bool raises;
  } marks[] = {
      {sets_uid, "is setuid", file.st_uid != getuid() && !no_new_privileges()},
      {sets_gid, "is setgid", file.st_gid != getgid() && !no_new_privileges()},
      {capable, "has file capabilities", gains_capabilities(capabilities)},
  };
  Privilege privilege;
  for (const auto& mark : marks) {
    if (mark.present && !privilege.raised) privilege = {mark.kind, mark.raises};
  }
  return privilege;
}

}  // namespace coshim
