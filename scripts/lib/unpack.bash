# Sourced after common.bash, for packages that are wanted as files. Installing a kernel would change how this
# machine boots, and installing glibc-source would upgrade its libc.

# unpack_package NAME[=VERSION] FOLDER: makes the folder, whole or not at all.
unpack_package() {
  local download status=0
  mkdir -p "$(dirname "$2")"
  download=$(mktemp -d "$2.XXXXXX")
  echo "Fetching $1" >&2
  env -C "$download" timeout --foreground 1200 apt-get -qq -o APT::Sandbox::User=root download "$1" &&
    dpkg-deb --extract "$download"/*.deb "$download/files" && mv -T "$download/files" "$2" || status=$?
  rm -rf "$download"
  return $status
}
