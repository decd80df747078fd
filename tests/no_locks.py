"""Runs Python where no file can be locked, as on Lustre without `flock`: `no_locks.py ARGUMENTS`."""

import ctypes
import errno
import fcntl
import os
import platform
import struct
import sys

FLOCK, FCNTL = (32, 25) if platform.machine() == "aarch64" else (73, 72)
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


def refuse_locks():
    """From now on, for this process and its children."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    no_new_privileges, seccomp, with_filter = 38, 22, 2
    assert ctypes.CDLL(None).prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert ctypes.CDLL(None).prctl(seccomp, with_filter, program, 0, 0) == 0


if __name__ == "__main__":
    refuse_locks()
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
