"""Runs a command, and writes the CPU time and the peak memory of all its processes to a file.

    python cpu_time.py FILE COMMAND...

It adopts the processes that outlive their parents, whose time would otherwise be lost.
"""

import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36

ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
status = subprocess.run(sys.argv[2:]).returncode
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
cost = {"status": status, "seconds": used.ru_utime + used.ru_stime, "mib": used.ru_maxrss / 1024}
Path(sys.argv[1]).write_text(json.dumps(cost))
