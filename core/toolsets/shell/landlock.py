"""Runs a program under Landlock: `landlock.py PLAN PROGRAM [ARG...]`, with JSON in descriptor PLAN.

It is a script, since the rules must be applied between fork and exec, and imports nothing of Sayso.
Landlock cannot restrict changes to a file's mode, owner and times. So the parent stays outside, is
handed those calls by seccomp, and makes the change itself if the file is one that may be written.
"""
# ruff: noqa: PTH112, PTH115, PTH118, PTH123

import ctypes
import errno
import fcntl
import json
import os
import select
import signal
import socket
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1, 2, 4, 8, 1 << 14
EVERYTHING = (1 << 15) - 1  # As of version 3, the first that can stop truncation.
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
SCOPE_SIGNALS = 2  # Since version 6.
PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION = 38, 0x20080522
SET_MODE_FILTER, NEW_LISTENER = 1, 8
NOTIFY_RECEIVE, NOTIFY_SEND = 0xC0502100, 0xC0182101
AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100

# The arguments of each supervised call.
CALLS = {
    "chmod": ("path", "mode"),
    "fchmod": ("fd", "mode"),
    "fchmodat": ("fd", "path", "mode"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("fd", "user", "group"),
    "fchownat": ("fd", "path", "user", "group", "flags"),
    "utimensat": ("fd", "path", "times", "flags"),
}


def libc(function: str, *args: int | bytes | None) -> int:
    wide = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def restrict(readable: list[str], writable: list[str]) -> None:
    """Confine this process to the given paths, for good."""
    version = libc("syscall", CREATE_RULESET, None, 0, 1)
    if version < 3:
        raise OSError(errno.ENOSYS, "Linux 6.2 or later is needed")
    handled = struct.pack("QQQ", EVERYTHING, 0, SCOPE_SIGNALS if version >= 6 else 0)
    ruleset = libc("syscall", CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((readable, EXECUTE | READ_FILE | READ_DIR), (writable, EVERYTHING)):
        for path in filter(os.path.exists, paths):
            fd = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights if os.path.isdir(fd) else rights & FILE_RIGHTS, fd)
            libc("syscall", ADD_RULE, ruleset, 1, rule, 0)
            os.close(fd)
    libc("syscall", RESTRICT_SELF, ruleset, 0)


def install_filter(seccomp: int, program: bytes) -> int:
    """Install the seccomp filter, and return the descriptor on which supervised calls arrive."""
    steps = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    return libc("syscall", seccomp, SET_MODE_FILTER, NEW_LISTENER, header)


def peek(pid: int, address: int, size: int) -> bytes:
    """Read from another process's memory."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def open_subject(pid: int, call: str, args: dict[str, int]) -> int:
    """Open the file that a call names. Checking and changing use this one descriptor."""
    fd = ctypes.c_int(args.get("fd", AT_FDCWD)).value
    base = f"/proc/{pid}/cwd" if fd == AT_FDCWD else f"/proc/{pid}/fd/{fd}"
    name = os.fsdecode(peek(pid, args["path"], 4096).split(b"\0")[0]) if args.get("path") else ""
    if not name:
        return os.open(base, os.O_PATH)
    path = os.path.join(base, name.replace("/proc/self/", f"/proc/{pid}/", 1))
    follow = call != "lchown" and not args.get("flags", 0) & AT_SYMLINK_NOFOLLOW
    return os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))


def change(pid: int, call: str, values: list[int], writable: list[str]) -> None:
    """Make a supervised call on the command's behalf, if its file is in a writable folder."""
    args = dict(zip(CALLS[call], values, strict=False))
    fd = open_subject(pid, call, args)
    try:
        link = f"/proc/self/fd/{fd}"
        real = os.readlink(link)
        folders = filter(os.path.isdir, writable)
        if not any(f"{real}/".startswith(f"{folder}/") for folder in folders):
            raise PermissionError(errno.EACCES, real)
        if "mode" in args:
            libc("chmod", link.encode(), args["mode"] & 0o7777)
        elif "user" in args:
            libc("chown", link.encode(), args["user"], args["group"])
        else:
            times = peek(pid, args["times"], 32).ljust(32, b"\0") if args["times"] else None
            libc("utimensat", AT_FDCWD, link.encode(), times, 0)
    finally:
        os.close(fd)


def supervise(child: int, listener: int, calls: dict[str, str], writable: list[str]) -> None:
    """Answer supervised calls until the child ends."""
    ended = os.pidfd_open(child)
    while ended not in select.select([listener, ended], [], [])[0]:
        request, error = bytearray(80), 0
        try:
            fcntl.ioctl(listener, NOTIFY_RECEIVE, request)
            key, pid, _, number, _, _, *values = struct.unpack("QIIiIQ6Q", request)
            try:
                change(pid, calls[str(number)], values, writable)
            except (OSError, OverflowError) as failure:
                error = getattr(failure, "errno", None) or errno.EFAULT
            fcntl.ioctl(listener, NOTIFY_SEND, struct.pack("QqiI", key, 0, -error, 0))
        except FileNotFoundError:
            continue  # The caller has ended or was interrupted.


def main(plan_fd: int, argv: list[str]) -> int:
    with open(plan_fd, "rb") as file:
        plan = json.load(file)
    libc("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        restrict(plan["readable"], plan["writable"])
        listener = install_filter(plan["seccomp"], bytes.fromhex(plan["filter"]))
        socket.send_fds(theirs, [b"."], [listener])
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them.
            signal.signal(number, signal.SIG_DFL)
        os.execv(argv[0], argv)
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        supervise(child, listener, plan["calls"], plan["writable"])
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    try:
        sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
    except OSError as problem:
        sys.exit(f"Landlock: {problem.strerror}")
