# Builds glibc's thread tests against the installed libc. It runs in nptl/ of a source tree whose Makeconfig
# and Rules are empty, so that glibc's own makefiles give the tests' names, flags, modules and arguments.
# "list" prints the names. $(objpfx)NAME.sh builds a test and the script that runs it.
subdir := nptl
.. := ../
common-objpfx := $(objpfx)
libpthread-routines-var := routines
build-shared := yes
have-z-execstack := yes
have-cxx-thread_local := yes
CFLAGS-printers-tests := -O0 -g
host-test-program-cmd = $(basename $@)

include Makefile ../sysdeps/pthread/Makefile
# From the makefile of sysdeps/unix/sysv/linux.
tests += tst-align-clone tst-getpid1 tst-rseq-nptl

folders := . ../sysdeps/pthread ../sysdeps/unix/sysv/linux
vpath %.c $(folders)
vpath %.cc $(folders)
# Stand-ins for private headers that need glibc's own build, and for the little that tests take from them.
stand_ins := $(patsubst %,$(objpfx)%.h,abi-versions atomic config internal-signals pthreadP pthreaddef)
definitions := -D_GNU_SOURCE -DTIMEOUTFACTOR=1 -Dattribute_hidden= -D'libc_hidden_proto(name)=' -D'IS_IN(module)=0' \
  -DSIGCANCEL=__SIGRTMIN -D'SIGSETXID=(__SIGRTMIN + 1)' -DTCB_ALIGNMENT=64 \
  -D__HAVE_64B_ATOMICS=1 -D'atomic_load_acquire(place)=__atomic_load_n(place, __ATOMIC_ACQUIRE)'
# The other private headers come after the installed ones, and so only fill gaps.
flags := -O2 -fPIC -w $(definitions) -I$(objpfx) \
  $(addprefix -idirafter ,$(folders) .. ../support ../include $(addprefix ../sysdeps/,x86_64 x86 nptl generic))
link = -o $@ $(filter %.o %.so,$^) -Wl,-rpath,$(objpfx) $(LDFLAGS-$(@F)) $(LDLIBS-$(@F))

.SECONDARY:
.DELETE_ON_ERROR:
.PHONY: list

# A static program cannot be preloaded into, and each such test is another's twin.
names := $(sort $(filter-out %-static,$(tests) $(tests-internal) $(tests-nolibpthread) $(tests-container) $(xtests)))
list:
	@printf '%s\n' $(names)

$(stand_ins):
	printf '#include <%s>\n' limits.h stdbool.h >$@
$(objpfx)%.o: %.c | $(stand_ins)
	$(CC) $(flags) $(CFLAGS-$(<F)) $(CPPFLAGS-$(<F)) -c -o $@ $<
$(objpfx)%.o: %.cc | $(stand_ins)
	$(CXX) $(flags) $(CFLAGS-$(<F)) -c -o $@ $<

# The few parts that need glibc's own build are left out. A test that wants one does not link.
support := $(patsubst ../support/%.c,$(objpfx)support/%.o,$(filter-out ../support/tst-%,$(wildcard ../support/*.c)))
paths := $(patsubst %,-D%_PATH='"$(objpfx)"',SRCDIR OBJDIR OBJDIR_ELF_LDSO INSTDIR LIBDIR BINDIR SBINDIR SLIBDIR \
  ROOTSBINDIR COMPLOCALEDIR)
$(objpfx)support/%.o: ../support/%.c | $(stand_ins)
	-$(CC) $(flags) $(paths) -include limits.h -O0 -c -o $@ $<
$(objpfx)libsupport.a: $(support)
	for object in $^; do [ ! -f $$object ] || echo $$object; done | xargs $(AR) rcs $@

$(patsubst %,$(objpfx)%.so,$(modules-names)): $(objpfx)%.so: $(objpfx)%.o | $(objpfx)libsupport.a
	$(CC) -shared $(link) $(objpfx)libsupport.a
$(addprefix $(objpfx),$(names)): $(objpfx)%: $(objpfx)%.o | $(objpfx)libsupport.a
	$(CXX) $(link) $(objpfx)libsupport.a -Wl,--as-needed

# glibc hangs the modules that a test opens on NAME.out.
$(objpfx)%.out: $(objpfx)%
	touch $@
$(objpfx)tst-pthread-gdb-attach.out: | $(objpfx)nptl_db/libthread_db.so
$(objpfx)nptl_db/libthread_db.so:
	mkdir -p $(@D) && ln -sf "$$($(CC) -print-file-name=libthread_db.so.1)" $(@D) && ln -s $(@F).1 $@
malloc_debug := LD_PRELOAD=$(objpfx)/malloc/libc_malloc_debug.so
environment = $(subst $(malloc_debug),LD_PRELOAD="$$LD_PRELOAD libc_malloc_debug.so.0",$($*-ENV))
$(objpfx)%.sh: $(objpfx)% $(objpfx)%.out $(firstword $(MAKEFILE_LIST))
	$(file >$@,cd $(CURDIR) && exec env $(environment) $< $($*-ARGS))
