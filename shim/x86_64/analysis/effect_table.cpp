// Rows are "names: steps;", and the first row to name a function counts. In a name, * and ? are
// wildcards and $ is the mangled std::string. A function of libc that is in no row keeps a loop serial.
// One of any other library is read like the program's own code.
//
// A parameter is an argument's position from 0, F and a position for a FILE, #N for a constant, or 1*2
// for a product. A length that is left out is unknown. So is a result.
//
//   Reads    str(p)  bytes(p,n)  scan(p,n) at most n  send(p,n) all n reach a peer
//   Writes   set(p,n)  set_pointers(p,n)  update(p,n) read, then set  part(p,n) at most n  text(p,n)
//            recv(p,n) and line(p,n) if it succeeds  append(p)  point(p,q) *p = into q  give(p) *p = new
//   Handles  in(d)  out(d)  control(d)  inspect(d) depends on what was written  at(d) reads at an offset
//            close(d)  path(p) reads a file
//   Results  status  count(n)  length  arg(i)  within(p) or null  past(p)  heap  opaque  descriptor  file
//            fails and error_code, which is not 0, where no other word implies that it may set errno
//   Other    logs  waits  daemon  process changes its state  files changes them  exits  throws  hands_on
//
// Each remaining word stands for one function or family. All are carried out in library*.cpp.
#include "shim/x86_64/analysis/effects.h"

namespace coshim::analysis {
namespace {

constexpr char kTable[] = R"(
accept accept4: accept;
read recv: in(0) recv(1,2);
pread: at(0) recv(1,2);
recvfrom: in(0) recv(1,2) address(4,5);
__recvfrom_chk: in(0) recv(1,2) address(5,6);
readv: in(0) scatter(1,2) length;
write send: out(0) send(1,2) count(2);
sendto: out(0) send(1,2) bytes(4,5) count(2);
writev: out(0) gather(1,2) length;
sendmsg: out(0) message(1,#0) length;
recvmsg: in(0) message(1,#1) length;
sendfile: out(0) sendfile(1,2) update(2,#8) count(3);
splice: in(0) out(2) forwards update(1,#8) update(3,#8) count(4);
close: close(0) status;
shutdown listen: control(0) status;
posix_fadvise readahead: control(0);
lseek: control(0) inspect(0);
fsync fdatasync: out(0) status;
pwrite: control(0) inspect(0) send(1,2) count(2);
ftruncate: control(0) inspect(0) status;
fcntl: fcntl(0,1);
ioctl: ioctl(0,1,2);
setsockopt: control(0) bytes(3,4) status;
getsockopt: control(0) address(3,4) status;
getsockname getpeername: address(1,2) status;
bind: control(0) bytes(1,2) status;
connect: control(0) bytes(1,2) waits status;
socket: socket;
epoll_create epoll_create1 eventfd timerfd_create memfd_create: descriptor;
socketpair: descriptors(3) status;
pipe pipe2: descriptors(0) status;
dup: duplicate(0);
dup2 dup3: redirect(0,1);
poll: poll(0,1) waits;
ppoll: poll(0,1) bytes(2,#16) wait_mask(3) waits;
select: select(1) select(2) select(3) update(4,#16) waits;
pselect: select(1) select(2) select(3) bytes(4,#16) wait_mask(5) waits;
__fdelt_chk __fdelt_warn: fd_word(0);
epoll_ctl: epoll(0) epoll(2) bytes(3,#12) status;
epoll_wait: epoll(0) part(1) waits count(2);
epoll_pwait: epoll(0) part(1) wait_mask(4) waits count(2);
timerfd_settime: control(0) bytes(2,#32) set(3,#32) status;
sleep usleep sched_yield: waits;
nanosleep thrd_sleep: bytes(0,#16) part(1,#16) waits status;
clock_nanosleep: bytes(2,#16) part(3,#16) waits;

open __open_2 __open64_2: open(0,1);
openat __openat_2 __openat64_2: open(1,2);
stat lstat: path(0) set(1,#144) status;
__xstat __lxstat: path(1) set(2,#144) status;
fstat: inspect(0) set(1,#144) status;
__fxstat: inspect(1) set(2,#144) status;
fstatat: path(1) set(2,#144) status;
statx: path(1) set(4,#256) status;
statvfs: str(0) set(1,#112) status;
statfs: str(0) set(1,#120) status;
access euidaccess eaccess: path(0) status;
faccessat: path(1) status;
readlink: str(0) recv(1,2);
realpath: str(0) text(1) buffer_or_new(1);
canonicalize_file_name: str(0) opaque fails;
getcwd: text(0,1) buffer_or_new(0);
opendir: path(0) file;
fdopendir: control(0) file;
readdir: control(F0) opaque or_nothing;
rewinddir seekdir telldir: control(F0);
closedir: close(F0) status;
dirfd fileno: fileno(F0);
scandir: path(0) give(1) library_callback(2) library_callback(3);
mmap: mmap(3,4);
munmap: free(0) status;
madvise posix_madvise isatty getpagesize sysconf getdtablesize:;
mkstemp mkstemps: temporary(0);
unlink remove: unlink(0) status;
creat unlinkat rename renameat mkdir mkdirat rmdir link symlink truncate chmod fchmod
chown fchown utime utimes mkfifo flock lockf mkdtemp: files;

fopen: fopen(0,1);
fdopen: fdopen(0);
tmpfile: file;
popen: command(0) str(1) spawns file;
fclose: close(F0) status;
pclose: close(F0) waits;
fflush: flush(F0) status;
setvbuf setbuffer setbuf: control(F0) file_buffer(1);
setlinebuf rewind: control(F0);
fseek fseeko: control(F0) status;
ftell ftello: inspect(F0);
ferror: error_code;
feof clearerr flockfile funlockfile:;
fgetc getc __uflow: in(F0) character;
ungetc: control(F1);
fgets: in(F2) line(0,1);
__fgets_chk __fgets_unlocked_chk: in(F3) line(0,2);
fread: in(F3) recv(0,1*2) items(2);
__fread_chk __fread_unlocked_chk: in(F4) recv(0,2*3) items(3);
getline: in(F2) getline(0,1);
getdelim __getdelim: in(F3) getline(0,1);
fputc putc: out(F1) ends_with(0);
__overflow: out(F0);
fputs: out(F1) str(0) ends_as(0);
fwrite: out(F3) send(0,1*2) items(2);
puts perror herror: str(0) logs;
putchar: logs;
printf warn warnx: printf(0) logs length;
__printf_chk: printf(1) logs length;
vprintf vwarn vwarnx: vprintf(0) logs length;
__vprintf_chk: vprintf(1) logs length;
fprintf: out(F0) printf(1) length;
__fprintf_chk: out(F0) printf(2) length;
vfprintf: out(F0) vprintf(1) length;
__vfprintf_chk: out(F0) vprintf(2) length;
dprintf: out(0) printf(1) length;
__dprintf_chk: out(0) printf(2) length;
vdprintf: out(0) vprintf(1) length;
__vdprintf_chk: out(0) vprintf(2) length;
sprintf: printf(1) text(0) length;
__sprintf_chk: printf(3) text(0) length;
vsprintf: vprintf(1) text(0) length;
__vsprintf_chk: vprintf(3) text(0) length;
snprintf: printf(2) text(0,1) length;
__snprintf_chk: printf(4) text(0,1) length;
vsnprintf: vprintf(2) text(0,1) length;
__vsnprintf_chk: vprintf(4) text(0,1) length;
asprintf: printf(1) give(0) length;
__asprintf_chk: printf(2) give(0) length;
vasprintf: vprintf(1) give(0) length;
__vasprintf_chk: vprintf(2) give(0) length;
sscanf: str(0) scanf(1);
fscanf: in(F0) scanf(1);
syslog: printf(1) logs daemon;
__syslog_chk: printf(2) logs daemon;
vsyslog: vprintf(1) logs daemon;
__vsyslog_chk: vprintf(2) logs daemon;
err errx: printf(1) logs exits;
verr verrx: vprintf(1) logs exits;
error: printf(2) logs exits_if(0);

malloc valloc pvalloc memalign aligned_alloc _Zn?mRKSt9nothrow_t: heap or_null;
calloc: heap zeroed or_null;
realloc reallocarray: realloc(0);
posix_memalign: give(0);
free _Zd?Pv*: free(0);
strdup __strdup: str(0) opaque fails;
strndup __strndup: scan(0,1) opaque fails;
memcpy memmove: copy(0,1,2) arg(0);
mempcpy __mempcpy: copy(0,1,2) past(0);
bcopy: copy(1,0,2);
memccpy: scan(1,3) part(0,3) within(0);
memset: memset(0,1,2) arg(0);
bzero explicit_bzero: memset(0,#0,1);
memcmp bcmp __memcmpeq strncmp strncasecmp: scan(0,2) scan(1,2);
memchr memrchr: scan(0,2) within(0);
memmem: scan(0,1) scan(2,3) within(0);
strlen: str(0) size;
strnlen: scan(0,1) items(1);
strcmp strcasecmp strcoll strverscmp fnmatch: str(0) str(1);
strchr strrchr index rindex: str(0) within(0);
strchrnul rawmemchr: str(0) past(0);
strstr strcasestr strpbrk: str(0) str(1) within(0);
strspn strcspn: str(0) str(1) size;
strcpy: strcpy(0,1) arg(0);
stpcpy: strcpy(0,1) past(0);
strncpy: scan(1,2) set(0,2) arg(0);
stpncpy: scan(1,2) set(0,2) past(0);
strlcpy: str(1) text(0,2) size;
strcat: str(1) append(0) arg(0);
strncat: scan(1,2) append(0) arg(0);
strlcat: str(1) append(0) size;
strtok: str(1) strtok(0);
strtok_r __strtok_r: str(1) strtok(0,2);
strsep: str(1) strtok(#0,0);
basename dirname: str(0) basename(0);
atoi atol atoll atof inet_addr inet_network if_nametoindex: str(0);
strtol strtoul strtoll strtoull strtod strtof strtold strtoimax strtoumax: str(0) point(1,0);
strerror strsignal gai_strerror hstrerror nl_langinfo gettext dgettext dcgettext: message_text;
strerror_r: number(0) text(1,2) buffer_or_new(1);
qsort: qsort(0,3);
regexec: str(1) part(3) own(0);
regcomp: str(1) set_pointers(0,#64);
regfree: own(0);
tolower toupper isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct isspace
isupper isxdigit abs labs llabs div ldiv ffs htons htonl ntohs ntohl difftime sqrt pow exp log log2 log10 sin
cos tan atan atan2 floor ceil round lround trunc fmod fabs sqrtf powf floorf ceilf roundf __popcountdi2
asin acos sinh cosh tanh exp2 cbrt hypot ldexp fmin fmax rint lrint llround logf expf sinf cosf
getpid getppid getuid geteuid getgid getegid gettid pthread_self arc4random arc4random_uniform clock:;
__ctype_b_loc: ctype(#0);
__ctype_tolower_loc: ctype(#1);
__ctype_toupper_loc: ctype(#2);
__errno_location: error_location(#0);
__h_errno_location: error_location(#1);
getenv secure_getenv: getenv(0);
gethostname: text(0,1) status;
uname: set(0,#390) status;
sysinfo: set(0,#112) status;
getrusage: set(1,#144) status;
getrlimit: set(1,#16) status;
getloadavg: part(0);
getrandom: recv(0,1);
getentropy arc4random_buf: set(0,1) status;
rand_r: update(0,#4);
sigemptyset sigfillset: set(0,#128) status;
sigaddset sigdelset: update(0,#128) status;

time: set(0,#8);
gettimeofday: set(0,#16) set(1,#8) status;
clock_gettime: set(1,#16) status;
timespec_get: set(0,#16);
localtime gmtime: bytes(0,#8) libc_tm;
localtime_r gmtime_r: bytes(0,#8) set_tm(1) arg(1);
ctime: bytes(0,#8) libc_tm libc_date;
asctime: bytes(0,#36) libc_date;
ctime_r: bytes(0,#8) text(1,#26) arg(1);
asctime_r: bytes(0,#36) text(1,#26) arg(1);
strftime: str(2) bytes(3,#36) text(0,1) items(1);
strptime: str(0) str(1) update(2,#36) within(0);
mktime timegm: bytes(0,#24) set_tm(0);
tzset:;

inet_ntoa: libc_address;
inet_ntop: inet_ntop(0,1) text(2,3) arg(2) fails;
inet_aton: str(0) set(1,#4);
inet_pton: str(1) inet_pton(0,2) fails;
getnameinfo: scan(0,1) text(2,3) text(4,5) daemon error_code;
getaddrinfo: str(0) str(1) bytes(2,#16) give(3) daemon error_code;
freeaddrinfo: free(0);
gethostbyname gethostbyname2 getpwnam getgrnam getprotobyname: str(0) lookup;
getpwuid_r: set_pointers(1,#48) part(2,3) give(4) daemon;
getgrgid_r: set_pointers(1,#32) part(2,3) give(4) daemon;
gethostbyaddr: bytes(0,1) lookup;
getservbyname: str(0) str(1) lookup;
getpwuid getgrgid getservbyport getlogin: lookup;

fork vfork _Fork: spawns fork;
execl execlp: exec_list(0) program(0);
execle: exec_list(0) exec_environment program(0);
execv execvp: str(0) strings(1) program(0) exec;
execve execvpe: str(0) strings(1) strings(2) program(0) exec;
posix_spawn posix_spawnp: spawns set(0,#4) str(1) strings(4) strings(5) program(1);
posix_spawn_file_actions_init: set_pointers(0,#80) status;
posix_spawn_file_actions_adddup2 posix_spawn_file_actions_addclose posix_spawn_file_actions_destroy:
  own(0) status;
system: command(0) ignores_interrupt spawns waits;
wait: wait(#-1,#0) set(0,#4);
waitpid: wait(0,2) set(1,#4);
wait3: wait(#-1,1) set(0,#4) set(2,#144);
wait4: wait(0,2) set(1,#4) set(3,#144);
kill: kill(0) status;
signal sysv_signal __sysv_signal bsd_signal: signal(0,1);
setjmp _setjmp __sigsetjmp: set(0,#200) setjmp;
longjmp _longjmp siglongjmp: longjmp(1);
exit: exits;
_exit _Exit abort __stack_chk_fail __assert_fail __chk_fail __cxa_pure_virtual __cxa_call_unexpected
__cxa_call_terminate _ZSt9terminatev _ZSt21__glibcxx_assert_fail*: ends;
setenv: str(0) str(1) process;
putenv unsetenv chdir chroot: str(0) process;
sigaction sigprocmask pthread_sigmask alarm ualarm setitimer raise pause clearenv fchdir umask setsid setpgid
setuid setgid seteuid setegid setgroups initgroups setrlimit nice prctl closefrom close_range setlocale
openlog closelog: process;
rand srand random srandom drand48 lrand48 mrand48 srand48: process;
pthread_create thrd_create _ZNSt6thread15_M_start_thread*: hands_on;

_Zn?m _Zn?mSt11align_val_t: heap throws;
__cxa_allocate_exception: heap;
__cxa_free_exception _ZNSaIcE??E* _ZNSt6localeD?Ev _ZNSt8ios_baseD?Ev _ZNSt8ios_base4InitD?Ev _ZNSt9exceptionD?Ev
_ZNSt*_errorD?Ev _ZNSt16invalid_argumentD?Ev _ZNSt12out_of_rangeD?Ev _ZNKSt5ctypeIcE13_M_widen_initEv
_ZNSt6chrono3_V2*3nowEv _ZNKSt12__basic_fileIcE7is_openEv _ZNKSt8__detail20_Prime_rehash_policy*:;
__cxa_throw: throw(0,2);
__cxa_rethrow _Unwind_Resume: unwinds;
_ZSt*__throw_* __cxa_throw_bad_array_new_length __cxa_bad_cast __cxa_bad_typeid: throws unwinds;
__cxa_begin_catch __cxa_get_exception_ptr: caught;
__cxa_end_catch: end_catch;
__cxa_guard_acquire __cxa_guard_release __cxa_guard_abort: update(0,#8);
__dynamic_cast: within(0);
_ZNSt*_errorC?EPKc _ZNSt16invalid_argumentC?EPKc _ZNSt12out_of_rangeC?EPKc: str(1) set_pointers(0,#16);
_ZNSt*_errorC?ERKN$E _ZNSt16invalid_argumentC?ERKN$E _ZNSt12out_of_rangeC?ERKN$E: string(1) set_pointers(0,#16);
_ZNKSt*4whatEv _ZNSt3_V2*_categoryEv _ZSt9use_facet*: opaque;
_ZSt11_Hash_bytesPKvmm: scan(0,1);

_ZN$9_M_createERmm: update(1,#8) new_text throws;
_ZN$10_M_disposeEv _ZN$D?Ev: string_ends(0);
_ZN$C?ERKS4_ _ZN$C?ERKS4_mm*: string(1) new_string(0) throws;
_ZN$C?EOS4_: string(1) edit(1) new_string(0);
_ZN$C?EPKcRKS3_: str(1) new_string(0) throws;
_ZN$C?EPKcmRKS3_: scan(1,2) new_string(0) throws;
_ZNK$6substrEmm: string(1) new_string(0) throws;
_ZN$9_M_appendEPKcm _ZN$6appendEPKcm _ZN$6assignEPKcm: scan(1,2) edit(0) throws;
_ZN$6appendEPKc _ZN$6assignEPKc _ZN$pLEPKc _ZN$aSEPKc: str(1) edit(0) throws;
_ZN$9_M_assignERKS4_ _ZN$6appendERKS4_* _ZN$6assignERKS4_* _ZN$pLERKS4_ _ZN$aSERKS4_: string(1) edit(0) throws;
_ZN$aSEOS4_ _ZN$4swapERS4_: string(1) edit(1) edit(0);
_ZN$10_M_replaceEmmPKcm _ZN$9_M_mutateEmmPKcm: scan(3,4) edit(0) throws;
_ZN$14_M_replace_auxEmmmc _ZN$12_M_constructEmc _ZN$7reserveE? _ZN$6resizeEm* _ZN$8_M_eraseEmm _ZN$5eraseEmm
_ZN$9push_backEc _ZN$pLEc _ZN$6appendEmc _ZN$13shrink_to_fitEv: edit(0) throws;
_ZNK$*find*EPKcmm: string(0) scan(1,3);
_ZNK$*find*EPKcm _ZNK$7compareEPKc: string(0) str(1);
_ZNK$*find*ERKS4_m _ZNK$7compareERKS4_: string(0) string(1);
_ZNK$*find*Ecm: string(0);
_ZNK$7compareEmmPKc*: string(0) str(3) throws;
_ZNK$7compareEmmRKS4_*: string(0) string(3) throws;

_ZNSt6localeC?E*: set_pointers(0,#8);
_ZNSt8ios_baseC?Ev: new_ios(0);
_ZNSt9basic_iosIc*4initEP*: new_ios(0) stream_buffer(1);
_ZNSt9basic_iosIc*5rdbufEP*: own(0) stream_buffer(1) opaque;
_ZNSt9basic_iosIc*5clearE* _ZNSt9basic_iosIc*8setstateE*: throws;
_ZNSt7__cxx11*stream*D?Ev _ZNSt1?basic_*fstreamIc*D?Ev _ZNSt13basic_filebufIc*D?Ev _ZNSt12__basic_fileIcED?Ev
_ZNSdD?Ev _ZNSt7__cxx1115basic_stringbufIc*7_M_syncEPcmm: own(0);
_ZNSt13basic_filebufIc*C?Ev: set_pointers(0,#240);
_ZNSt13basic_filebufIc*4openEPKcSt13_Ios_Openmode: own(0) filebuf_open(1,2) opaque;
_ZNSt13basic_filebufIc*5closeEv: own(0) opaque;
_ZNKSt7__cxx11*stringstream*3strEv _ZNKSt7__cxx1115basic_stringbufIc*3strEv: own(1) new_string(0) throws;
_ZSt16__ostream_insertIc* _ZNSo5writeEPKcl: scan(1,2) stream(0);
_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PK?: str(1) stream(0);
_ZStlsIcSt11char_traitsIcESaIcEERSt13basic_ostream*basic_string*: string(1) stream(0);
_ZNSolsEPSt15basic_streambuf*: own(1) stream(0);
_ZNSolsE? _ZNSolsEPKv _ZNSo9_M_insertI* _ZNSo3putEc _ZNSo5flushEv _ZSt4endlIc* _ZSt5flushIc* _ZSt2wsIc*
_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_? _ZNSi6ignoreE* _ZNSi5seekgE*: stream(0);
_ZNSi3getEv _ZNSi4peekEv _ZNSi5tellgEv _ZNSo5tellpEv: own(0) stream(0) unknown;
_ZSt7getlineIc* _ZStrsIcSt11char_traitsIcESaIcEERSt13basic_istream*basic_string*: edit(1) stream(0);
_ZNSirsERi _ZNSirsERj _ZNSi10_M_extractIjE* _ZNSirsERf _ZNSi10_M_extractIfE*: update(1,#4) stream(0);
_ZNSirsERl _ZNSirsERm _ZNSirsERx _ZNSirsERy _ZNSirsERd _ZNSi10_M_extractIlE* _ZNSi10_M_extractImE*
_ZNSi10_M_extractIxE* _ZNSi10_M_extractIyE* _ZNSi10_M_extractIdE*: update(1,#8) stream(0);
_ZNSi3getERc _ZStrsIcSt11char_traitsIcEERSt13basic_istreamIT_T0_ES6_RS3_: update(1,#1) stream(0);
_ZNSi4readEPcl: part(1,2) stream(0);
_ZNSi7getlineEPcl*: text(1,2) stream(0);
)";

}  // namespace

std::string_view effect_table() { return kTable; }

}  // namespace coshim::analysis
