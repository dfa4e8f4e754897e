"""A task that leaves its worker in the middle of sending a result."""

import os
import struct
import sys
import time
from multiprocessing.connection import Connection


def send(mark):
    frame = sys._getframe()
    while not isinstance(pool := frame.f_locals.get("pool"), Connection):
        frame = frame.f_back
    os.write(pool.fileno(), struct.pack("!i", 1000) + b"half")
    mark.write_text(f"{os.getpid()}\n")
    time.sleep(600)
