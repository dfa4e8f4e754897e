"""A task that leaves its worker in the middle of sending a result."""

import gc
import os
import struct
import time
from multiprocessing.queues import SimpleQueue


def send(mark):
    [results] = (item for item in gc.get_objects() if type(item) is SimpleQueue)
    os.write(results._writer.fileno(), struct.pack("!i", 1000) + b"half")
    mark.touch()
    time.sleep(600)
