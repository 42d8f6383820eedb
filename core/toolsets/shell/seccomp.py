"""The filter of system calls that both sandboxes use, as a classic BPF program.

Neither mounts nor Landlock keep a command from the host's Unix sockets, through which it could ask
Docker, systemd or D-Bus to act for it. Landlock also cannot restrict UDP, or changes to a file's
mode, owner and times.
"""

import errno
import os
import struct

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_X32 = 0x40000000
_INET, _INET6, _NETLINK, _STREAM, _SEQPACKET = 2, 10, 16, 1, 5

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_NUMBERS = {  # In the order of MACHINES.
    "seccomp": (317, 277),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
}
_ABSENT = ("io_uring_setup", "add_key", "request_key", "keyctl")
# Programs fall back from these to calls that the supervisor knows.
_ABSENT_IF_SUPERVISED = ("fchmodat2", "utime", "utimes", "futimesat", "file_setattr")


def number(call: str) -> int | None:
    return _NUMBERS[call][list(MACHINES).index(os.uname().machine)]


def program(*, internet: bool, supervised: tuple[str, ...] = ()) -> bytes:
    """Assemble the filter. `supervised` calls wait for the answer of a listener."""
    actions = dict.fromkeys(_ABSENT, _ERRNO | errno.ENOSYS)
    if supervised:
        actions |= dict.fromkeys(_ABSENT_IF_SUPERVISED, _ERRNO | errno.ENOSYS)
        actions |= {call: _ERRNO | errno.EOPNOTSUPP for call in _NUMBERS if "xattr" in call}
        actions |= dict.fromkeys(supervised, _NOTIFY)
    steps = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, MACHINES[os.uname().machine], skip_if_true=1),
        _step(_RETURN, _ERRNO | errno.ENOSYS),
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32, skip_if_false=1),
        _step(_RETURN, _ERRNO | errno.ENOSYS),
    ]
    for call, action in actions.items():
        steps += _when(number(call), [_step(_RETURN, action)])
    families = (_INET, _INET6, _NETLINK) if internet else ()
    steps += _when(number("socket"), [_step(_LOAD, _FIRST_ARGUMENT), *_only(families)])
    # A pair of datagram sockets could be pointed at any address afterwards.
    kind = [_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, 0xF)]
    steps += _when(number("socketpair"), [*kind, *_only((_STREAM, _SEQPACKET))])
    return b"".join([*steps, _step(_RETURN, _ALLOW)])


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _when(value: int | None, steps: list[bytes]) -> list[bytes]:
    return [] if value is None else [_step(_IF_EQUAL, value, skip_if_false=len(steps)), *steps]


def _only(values: tuple[int, ...]) -> list[bytes]:
    allowed = [step for value in values for step in _when(value, [_step(_RETURN, _ALLOW)])]
    return [*allowed, _step(_RETURN, _ERRNO | errno.EACCES)]
