"""The emulator alone, on small kernels whose results are known. Some are wrong on purpose."""

import ctypes

import numpy as np
import pytest

from quantfuzz.backends._tvm.emulator import card, driver
from quantfuzz.core.errors import NoSuchForm

POISON = np.frombuffer(b"\xa5\xff\xa5\xff", "int32")[0]
X = np.arange(1, 129, dtype="int32")
TREE = """
  __shared__ int s[128];
  s[t] = x[t];
  __syncthreads();
  for (int half = 64; half > 0; half /= 2) { if (t < half) s[t] += s[t + half]; %s }
  if (t == 0) y[0] = s[0];
"""
LAST_WARP = """
  __shared__ int s[64];
  s[t] = x[t];
  __syncthreads();
  for (int half = 16; half > 0; half /= 2)
    if (t < 32) { int sum = ((%s int*)s)[t] + ((%s int*)s)[t + half]; ((%s int*)s)[t] = sum; }
  if (t < 32) y[t] = ((volatile int*)s)[0];
"""
BODIES = {
    "indices": "y[blockIdx.x * 6 + threadIdx.y * 3 + t] = 100 * blockIdx.x + 10 * threadIdx.y + t;",
    "tree": TREE % "__syncthreads();",
    "lock_step": LAST_WARP % (("volatile",) * 3),
    "rejoins": """
      __shared__ int s[32];
      volatile int* v = s;
      v[t] = 1;
      if (t >= 16) { v[t] = 2; v[t] = 3; } else if (t == 0) v[0] = 5;
      y[t] = v[31 - t];
    """,
    "shuffles": """
      int sum = x[t];
      for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
      y[t] = __shfl_sync(~0u, sum, 0);
    """,
    "down": "y[t] = __shfl_down_sync(~0u, t, 3, 8);",
    "up": "y[t] = __shfl_up_sync(~0u, t, 3, 8);",
    "butterfly": "y[t] = __shfl_xor_sync(~0u, t, 5);",
    "from_the_absent": "if (t < 4) y[t] = __shfl_down_sync(__activemask(), t, 2);",
    "active": "if (t % 3 == 0) y[t] = __activemask();",
    "syncwarp": "__shared__ int s[32]; s[t] = t; __syncwarp(); y[t] = s[31 - t];",
    "early_exit": """
      __shared__ int s[2];
      if (t > 1) return;
      s[t] = 7; __syncthreads(); y[t] = s[1 - t];
    """,
    "same_value": "y[0] = 7;",
    "fresh_shared": "__shared__ int s[1]; y[blockIdx.x] = s[0]; s[0] = 1;",
    "fresh_local": "int a[2]; a[x[0]] = 1; y[0] = a[1 - x[0]];",
    "dynamic": "extern __shared__ int s[]; s[t] = t; __syncthreads(); y[t] = s[3 - t];",
    "casts": """
      float big = 3e9f * x[0];
      y[0] = ((int)big), y[1] = ((int)-big);
      y[2] = ((int)(big * big * big * big * 0)), y[3] = ((uint)-big);
    """,
    "dp4a": "y[0] = __dp4a(0x01FF0203 * x[0], 0x04050607, 100);",
    "no_barrier": TREE % "",
    "no_volatile": LAST_WARP % (("",) * 3),
    "overwrites": "__shared__ int s[64]; s[t] = 1; __syncthreads(); y[t] = s[63 - t]; s[t] = 2;",
    "across_blocks": "y[0] += 1;",
    "past_the_end": "y[t] = x[t + 1];",
    "before_the_start": "y[t - 1] = 0;",
    "far_away": "y[t] = x[x[0] << 29];",
    "past_shared": "__shared__ int s[4]; s[t] = 0;",
    "past_local": "int a[2] = {}; y[0] = a[x[1]];",
    "misaligned": "*(int2*)y = *(int2*)(x + 1);",
    "two_barriers": "if (t < 32) { __syncthreads(); y[t] = 0; } else __syncthreads();",
    "stranded": "if (t < 16) y[t] = __shfl_sync(~0u, t, 0); __syncthreads();",
    "too_much_shared": "__shared__ int s[13000]; s[t] = 0;",
    "endless": "while (*(volatile int*)x) {}",
}
SOURCE = "#include <sm_61_intrinsics.h>\n#define uint unsigned\n" + "\n".join(
    f'extern "C" __global__ void __launch_bounds__(128) {name}(int* x, int* y) {{\n'
    f"  int t = threadIdx.x;\n{body}\n}}"
    for name, body in BODIES.items()
)


def call(name, *arguments):
    find = card._driver().library.emulator_call
    find.restype = ctypes.c_void_p
    return ctypes.CFUNCTYPE(ctypes.c_int)(find(name.encode()))(*arguments)


def launch(name, block, grid=(1,), shared=0, source=SOURCE):
    """What the kernel leaves in y."""
    module, kernel, x, y = (ctypes.c_void_p() for _ in range(4))
    result, size = np.zeros_like(X), ctypes.c_size_t(X.nbytes)
    config = (ctypes.c_uint * 7)(*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3], shared)
    with card.plugged_in(seconds=0.1):
        if call("cuModuleLoadData", ctypes.byref(module), card.images(False)(source)) == 0:
            call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
            for pointer in (x, y):
                call("cudaMalloc", ctypes.byref(pointer), size)
            call("cudaMemcpyAsync", x, X.ctypes, size)
            arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (x, y)))
            call("cuLaunchKernelEx", config, kernel, arguments)
            call("cudaMemcpyAsync", result.ctypes, y, size)
    return result


LANES = np.arange(32)


@pytest.mark.parametrize(
    ("name", "shape", "right"),
    [
        ("indices", [(3, 2), (2,)], [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]),
        ("tree", [(128,)], [X.sum()]),
        ("lock_step", [(64,)], [X[:32].sum()] * 32),
        ("rejoins", [(32,)], [3] * 16 + [1] * 15 + [5]),
        ("shuffles", [(64,)], [X[:32].sum()] * 32 + [X[32:64].sum()] * 32),
        ("down", [(32,)], np.where(LANES % 8 < 5, LANES + 3, LANES)),
        ("up", [(32,)], np.where(LANES % 8 < 3, LANES, LANES - 3)),
        ("butterfly", [(32,)], LANES ^ 5),
        ("from_the_absent", [(32,)], [2, 3, POISON, POISON]),
        ("active", [(7,)], [0b1001001, POISON, POISON] * 2 + [0b1001001]),
        ("syncwarp", [(32,)], LANES[::-1]),
        ("early_exit", [(64,)], [7, 7]),
        ("same_value", [(64,), (2,)], [7]),
        ("fresh_shared", [(1,), (2,)], [POISON, POISON]),
        ("dynamic", [(4,), (1,), 16], [3, 2, 1, 0]),
        ("dp4a", [(1,)], [100 + 4 - 5 + 12 + 21]),
        ("casts", [(1,)], [2**31 - 1, -(2**31), 0, 0]),
    ],
)
def test_a_right_kernel_gives_its_result_and_leaves_the_rest_poisoned(name, shape, right):
    assert launch(name, *shape).tolist() == [*right, *[POISON] * (len(X) - len(right))]


def test_a_threads_own_memory_is_poisoned():
    assert abs(launch("fresh_local", (1,))[0]) > 2**24


@pytest.mark.parametrize(
    ("name", "shape", "kind", "words"),
    [
        ("no_barrier", [(128,)], "DataRace", "the shared array s"),
        ("no_volatile", [(64,)], "DataRace", "the shared array s"),
        ("overwrites", [(64,)], "DataRace", "another thread has"),
        ("across_blocks", [(1,), (2,)], "DataRace", "another block has written"),
        ("past_the_end", [(128,)], "OutOfBounds", "a read of 4 bytes at byte 512"),
        ("before_the_start", [(1,)], "OutOfBounds", "a write of 4 bytes at byte -4"),
        ("far_away", [(1,)], "OutOfBounds", "a read"),
        ("past_shared", [(5,)], "OutOfBounds", "the shared array s, which has 16"),
        ("past_local", [(1,)], "OutOfBounds", "index 2"),
        ("dynamic", [(4,), (1,), 12], "OutOfBounds", "which has 12"),
        ("misaligned", [(1,)], "Misaligned", "8 bytes at byte 4"),
        ("two_barriers", [(64,)], "Divergence", "different barriers"),
        ("stranded", [(32,)], "Divergence", "never come"),
        ("same_value", [(129,)], "IllegalLaunch", "blocks of (129, 1, 1)"),
        ("same_value", [(1, 1, 65)], "IllegalLaunch", "blocks of (1, 1, 65)"),
        ("same_value", [(1,), (1, 65536)], "IllegalLaunch", "grid of (1, 65536, 1)"),
        ("same_value", [(1,), (0,)], "IllegalLaunch", "grid of (0, 1, 1)"),
        ("dynamic", [(4,), (1,), 50_000], "IllegalLaunch", "50000 bytes"),
        ("too_much_shared", [(1,)], "IllegalLaunch", "52000 bytes"),
    ],
)
def test_a_wrong_kernel_is_named_and_harms_no_later_one(name, shape, kind, words):
    with pytest.raises(driver.KernelFault, match=name) as raised:
        launch(name, *shape)
    assert (raised.typename, words in str(raised.value)) == (kind, True), raised.value
    assert launch("tree", (128,))[0] == X.sum()


def test_what_it_lacks_or_cannot_finish_is_declined():
    with pytest.raises(NoSuchForm, match="too much work"):
        launch("endless", (1,))
    with pytest.raises(NoSuchForm, match=r"mma\.h"):
        launch("tree", (128,), source=f"#include <mma.h>\n{SOURCE}")
