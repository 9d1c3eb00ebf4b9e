"""gdb commands for a process, or a core file, of a program that runs under coshim.

Everything is found through the library's description (shim/inspect/description.h), so no symbols are needed.
gdb cannot be given new registers in a core file. So a coroutine is shown by an unwinder which claims that it
called the newest frame of the selected thread; nothing is ever written to the process.
"""
import contextlib
import functools
import itertools
import re
import struct
from dataclasses import dataclass, field
from typing import Any, Iterator, Optional

import gdb
import gdb.unwinder

FORMAT = 3
HEAD = struct.Struct("<I28s1536s48s112s672s128s36s36s36s6s6x")
MOST_COROUTINES = 1 << 20
PT_LOAD, PT_NOTE = 1, 4
REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()  # in DWARF's order

Registers = dict[str, int]


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", read(address, 8 * count))


def text_of(data: bytes) -> str:
    """Safe for a terminal."""
    return "".join(chr(c) if 32 <= c < 127 else f"\\x{c:02x}" for c in data.split(b"\0")[0])


def find_description(base: int) -> Optional[tuple[int, range]]:
    """Where the note of the ELF file at `base` points, and the file's addresses."""
    if read(base, 5) != b"\x7fELF\2":
        return None
    table, count = struct.unpack("<32xQ16xH", read(base, 58))
    segments = list(struct.iter_unpack("<I12xQ16xQQ", read(base + table, 56 * count)))
    for kind, start, size, _ in segments:
        if kind != PT_NOTE or start + size > 4096:
            continue
        note = re.search(rb"\x07\0\0\0\x04\0\0\0\x01\0\0\0coshim\0\0(....)", read(base + start, size), re.S)
        if note:
            end = max(start + size for kind, start, size, _ in segments if kind == PT_LOAD)
            distance = int.from_bytes(note[1], "little", signed=True)
            return base + start + note.start(1) + distance, range(base, base + end)
    return None


class Runtime:
    def __init__(self, address: int, library: range) -> None:
        self.library = library
        head = HEAD.unpack(read(address, HEAD.size))
        version, release, *lists, self.context, self.gate, self.trap, self.stub = head
        if version != FORMAT:
            raise gdb.GdbError(f"The process runs another version of coshim ({text_of(release)}).")
        names, self.modes, self.wait_reasons = (text_of(each).split() for each in lists[:3])
        self.entries = dict(zip(names, words(address + HEAD.size, len(names))))

    @staticmethod
    def find() -> "Runtime":
        if gdb.selected_inferior().pid == 0:
            raise gdb.GdbError("There is no process or core file.")
        mappings = gdb.execute("info proc mappings", to_string=True)
        for start in re.findall(r"^\s*(0x\w+)\s+\S+\s+\S+\s+0x0\s+(?:r..p\s+)?/(?!dev/)", mappings, re.M):
            with contextlib.suppress(gdb.MemoryError):
                if found := find_description(int(start, 16)):
                    return Runtime(*found)
        raise gdb.GdbError("The process is not running under coshim.")

    def offset(self, name: str) -> int:
        return self.entries[name] & 0xffffffff

    def data(self, owner: int, name: str) -> bytes:
        return read(owner + self.offset(name), self.entries[name] >> 32)

    def get(self, owner: int, name: str) -> int:
        return int.from_bytes(self.data(owner, name), "little")

    def get_global(self, name: str) -> int:
        return self.get(self.entries[name.split("_")[0]], name)

    def coroutines(self) -> list["Coroutine"]:
        mode = self.modes[self.get_global("status_mode")]
        if mode == "threads":
            slots = words(self.get_global("table_slots"), min(self.get_global("table_used"), MOST_COROUTINES))
            return [Coroutine(self, slot, True) for slot in slots if slot % 2 == 0 and slot != 0]
        if mode == "overlap":
            found: dict[int, Coroutine] = {}
            address = self.get_global("connections_first")
            while address != 0 and address not in found:
                found[address] = Coroutine(self, address, False)
                address = self.get(address, "connection_next")
            return list(found.values())
        reason = text_of(self.data(self.entries["status"], "status_reason"))
        raise gdb.GdbError(f"The process is {mode}, with no coroutines{reason and ': '}{reason}.")

    def leave_stub(self, pc: int, sp: int) -> Optional[Registers]:
        """The place in libc that one in a stub stands for."""
        stubs = range(self.get_global("stubs_begin"), self.get_global("stubs_end"))
        if pc not in stubs:
            return None
        jump, red_zone, branch_bytes = struct.unpack("<3H", self.stub)
        opcode, distance = struct.unpack("<Bi", read(pc, 5))
        if opcode == jump:
            return {"rip": pc + 5 + distance, "rsp": sp}
        first = self.get_global("stubs_points")
        points = struct.iter_unpack("<3Q", read(first, stubs.start - first))
        original, moved, resume = [point for point in points if point[2] <= pc][-1]
        return {"rip": original, "rsp": sp + red_zone if resume < pc < moved - branch_bytes else sp}


@functools.cache
def runtime_of(pid: int) -> Optional[Runtime]:
    with contextlib.suppress(gdb.GdbError):
        return Runtime.find()
    return None


def moved(registers: Registers, old: range, new_start: int) -> Registers:
    shift = new_start - old.start
    return {name: value + shift if value in old else value for name, value in registers.items()}


@dataclass
class View:
    """A coroutine's registers, and where its frames are if they have been copied out."""
    registers: Registers
    stack: range = range(0)
    copy: int = 0
    borrowed_frame: tuple[int, int] = (0, 0)
    invented_levels: set[int] = field(default_factory=set)

    def relocate(self, registers: Registers) -> Registers:
        return moved(registers, self.stack, self.copy)

    def in_place(self, registers: Registers) -> Registers:
        return moved(registers, range(self.copy, self.copy + len(self.stack) + 1), self.stack.start)

    def has_copied(self, frame: Any) -> bool:
        """Whether all of the frame lies in the copy."""
        caller = frame.older()
        while caller and (frame.type() == gdb.INLINE_FRAME or caller.level() in self.invented_levels):
            frame, caller = caller, caller.older()
        return bool(caller) and 0 <= int(caller.read_register("rsp")) - self.copy <= len(self.stack)


@dataclass
class Coroutine:
    runtime: Runtime
    address: int
    is_thread: bool

    def get(self, name: str) -> int:
        return self.runtime.get(self.address, name)

    def id(self) -> int:
        return self.get("thread_id" if self.is_thread else "connection_id")

    def name(self) -> str:
        return text_of(self.runtime.data(self.address, "thread_name")) if self.is_thread else "connection"

    def kernel_thread(self) -> Any:
        inferior = gdb.selected_inferior()
        lwp = self.runtime.get(self.get("task_loop"), "worker_kernel_id") if self.is_thread else inferior.pid
        return next((thread for thread in inferior.threads() if thread.ptid[1] == lwp), None)

    def state(self) -> str:
        if self.get("task_on_cpu"):
            thread = self.kernel_thread()
            return f"running on thread {thread.num}" if thread else "running"
        if self.get("task_wake") != 0:
            return "ready"
        reason, what = self.runtime.wait_reasons[self.get("task_wait_reason")], self.get("task_wait_object")
        if reason in ("accept", "connect", "read", "write", "poll") and what < 1 << 31:
            return f"waiting: {reason} fd {what}"
        return f"waiting: futex {gdb.format_address(what)}" if reason == "futex" else f"waiting: {reason}"

    def view(self) -> Optional[View]:
        """None if its registers are those of a kernel thread."""
        runtime = self.runtime
        if self.is_thread and (trap := self.get("thread_trap")):
            return View(as_caller(saved_in(runtime.trap, trap + runtime.offset("trap_context"))))
        if self.get("task_on_cpu"):
            return None
        if self.is_thread and (gate := self.get("thread_gate")):
            return View(saved_in(runtime.gate, gate))
        bottom, shared = self.get("task_stack_pointer"), self.get("task_shared_stack")
        view = View({})
        if shared and runtime.get(shared, "shared_occupant") != self.address + runtime.offset("task_context"):
            view.stack = range(bottom, runtime.get(shared, "shared_top"))
            view.copy = self.get("task_saved_frames")
        view.registers = saved_in(runtime.context, bottom, view.copy)
        return view


def saved_in(layout: bytes, frame: int, copy: int = 0) -> Registers:
    size, *offsets = struct.unpack("<18H", layout)
    saved = {name: words((copy or frame) + at, 1)[0] for name, at in zip(REGISTERS, offsets) if at}
    return {"rsp": frame + size} | saved


def as_caller(registers: Registers) -> Registers:
    """gdb looks up a caller one byte before its address, expecting a call to end there."""
    return registers | {"rip": registers["rip"] + 1}


@dataclass
class FrameId:
    sp: Any
    pc: Any


class Unwinder(gdb.unwinder.Unwinder):
    def __init__(self) -> None:
        super().__init__("coshim")
        self.view: Optional[View] = None
        # Finding the runtime reads every mapping, which is too slow to do for each frame.
        gdb.events.new_objfile.connect(lambda _: runtime_of.cache_clear())

    def __call__(self, frame: Any) -> Any:
        pc, sp = int(frame.read_register("rip")), int(frame.read_register("rsp"))
        caller = None
        if view := self.view:
            if (pc, sp) == view.borrowed_frame and not view.invented_levels:
                caller = view.relocate(view.registers)
                view.invented_levels.update(range(frame.level() + 1))
            elif view.copy and (relocated := view.relocate(known := registers_of(frame))) != known:
                # A register that was saved in the copy still leads to the stack itself.
                caller = relocated
                view.invented_levels.add(frame.level())
        if caller is None and gdb.solib_name(pc) is None and gdb.find_pc_line(pc).symtab is None:
            with contextlib.suppress(gdb.error):
                runtime = runtime_of(gdb.selected_inferior().pid)
                if runtime and (original := runtime.leave_stub(pc, sp)):
                    caller = as_caller(registers_of(frame) | original)
        if caller is None:
            return None
        word = frame.read_register("rsp").type
        info = frame.create_unwind_info(FrameId(gdb.Value(caller["rsp"]).cast(word), gdb.Value(1).cast(word)))
        for name, value in caller.items():
            info.add_saved_register(name, gdb.Value(value.to_bytes(8, "little"), word))
        return info


def registers_of(frame: Any) -> Registers:
    known = {}
    for name in REGISTERS:
        with contextlib.suppress(gdb.error):
            known[name] = int(frame.read_register(name)) % (1 << 64)
    return known


unwinder = Unwinder()


def frames() -> Iterator[Any]:
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


@contextlib.contextmanager
def inside(coroutine: Coroutine, view: Optional[View]) -> Iterator[list[Any]]:
    """Yields the view's frames up to main, less the runtime's own, with the first one selected."""
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    if view:
        newest = gdb.newest_frame()
        view.borrowed_frame = newest.pc(), int(newest.read_register("rsp"))
    elif running_on := coroutine.kernel_thread():
        running_on.switch()
    else:
        raise gdb.GdbError(f"Coroutine {coroutine.id()} runs on a thread that gdb does not know.")
    try:
        with gdb.with_parameter("backtrace past-main", True):  # The borrowed frame may be main's.
            unwinder.view = view
            gdb.invalidate_cached_frames()
            own = [frame for frame in list(frames())
                   if frame.pc() not in coroutine.runtime.library
                   and not (view and frame.level() in view.invented_levels)]
            names = [frame.name() for frame in own]
            if own:
                own[0].select()
            yield own[:names.index("main") + 1] if "main" in names else own
    finally:
        unwinder.view = None
        thread.switch()
        gdb.invalidate_cached_frames()
        next(frame for frame in frames() if frame.level() == level).select()


def describe(own: list[Any], options: str) -> list[str]:
    """What gdb's own backtrace says of each frame."""
    if not own:
        return []
    listing = gdb.execute(f"backtrace -no-filters {options} {own[-1].level() + 1}", to_string=True)
    texts = dict(re.findall(r"^#(\d+) +(.*\n(?:(?:[ N].*)?\n)*)", listing, re.M))
    return [texts[str(frame.level())] for frame in own]


def backtrace(coroutine: Coroutine, options: str) -> list[str]:
    view = coroutine.view()
    with inside(coroutine, view) as own:
        if not (view and view.copy):
            return describe(own, options)
        copied = list(itertools.takewhile(view.has_copied, own))
        inner = describe(copied, options)
        if len(copied) == len(own):
            return inner
        rest = View(view.in_place(registers_of(own[len(copied)])))
    # The copy ends within the accept loop's frame, part of which now holds another connection's values.
    with inside(coroutine, rest) as own:
        return inner + describe(own, "-frame-arguments presence")


def chosen(argument: str, usage: str) -> Iterator[tuple[Coroutine, str]]:
    """Each coroutine that the first word names, with the rest of the argument."""
    which, _, rest = argument.strip().partition(" ")
    if which != "all" and not which.isdecimal():
        raise gdb.GdbError(f"Usage: {usage}")
    found = [each for each in Runtime.find().coroutines() if which == "all" or each.id() == int(which)]
    if not found:
        raise gdb.GdbError(f"There is no coroutine {which}.")
    for coroutine in found:
        if which == "all":
            print(f"\nCoroutine {coroutine.id()} ({coroutine.name()}), {coroutine.state()}")
        yield coroutine, rest


class Prefix(gdb.Command):
    """Look at the coroutines of a program that runs under coshim."""


class List(gdb.Command):
    """List the coroutines, and what each waits for."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        coroutines = Runtime.find().coroutines()
        print(f"{'ID':>9}  {'NAME':<15}  STATE")
        for coroutine in coroutines:
            print(f"{coroutine.id():>9}  {coroutine.name():<15}  {coroutine.state()}")


class Backtrace(gdb.Command):
    """Print a coroutine's backtrace, with local variables if "full" is given.
Usage: coshim bt ID|all [full]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        for coroutine, rest in chosen(argument, "coshim bt ID|all [full]"):
            for number, text in enumerate(backtrace(coroutine, "-full" if rest.strip() == "full" else rest)):
                print(f"#{number:<3}{text}", end="")


class Apply(gdb.Command):
    """Run a command that reads, such as "frame apply all info locals", in a coroutine's newest frame.
Usage: coshim apply ID|all COMMAND"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        for coroutine, command in chosen(argument, "coshim apply ID|all COMMAND"):
            with inside(coroutine, coroutine.view()), gdb.with_parameter("may-call-functions", False):
                gdb.execute(command)


Prefix("coshim", gdb.COMMAND_STACK, gdb.COMPLETE_NONE, True)
List("coshim ps", gdb.COMMAND_STACK)
Backtrace("coshim bt", gdb.COMMAND_STACK)
Apply("coshim apply", gdb.COMMAND_STACK)
gdb.unwinder.register_unwinder(None, unwinder, replace=True)
# The runtime's own: a system call outside libc, and one kernel thread nudging another.
gdb.execute("handle SIGSYS SIG33 nostop noprint pass", to_string=True)
