"""Runs Python where no file can be locked, as on Lustre without `flock`: `no_locks.py ARGUMENTS`."""

import ctypes
import errno
import fcntl
import os
import platform
import struct
import sys

FLOCK, FCNTL = {"x86_64": (73, 72), "aarch64": (32, 25)}[platform.machine()]
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FILTER = [
    (LOAD, 0, 0, 0),  # the call's number
    (IF_EQUAL, 6, 0, FLOCK),
    (IF_EQUAL, 0, 4, FCNTL),
    (LOAD, 0, 0, 24),  # its second argument
    (IF_EQUAL, 3, 0, fcntl.F_GETLK),
    (IF_EQUAL, 2, 0, fcntl.F_SETLK),
    (IF_EQUAL, 1, 0, fcntl.F_SETLKW),
    (RETURN, 0, 0, 0x7FFF0000),  # allow
    (RETURN, 0, 0, 0x00050000 | errno.ENOSYS),
]

if __name__ == "__main__":
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    set_seccomp, filter_mode = 22, 2
    assert ctypes.CDLL(None).prctl(set_seccomp, ctypes.c_ulong(filter_mode), program) == 0
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
