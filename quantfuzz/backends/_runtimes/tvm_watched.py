import json
from typing import Any

import tvm.runtime.vm


def load(path: str, options: dict[str, str]) -> Any:
    """After its own outputs, it gives the results of the kernels that the option `inner` counts."""
    machine = tvm.runtime.vm.VirtualMachine(tvm.runtime.load_module(path), tvm.cpu())
    inner = json.loads(options["inner"])
    results: list[Any] = []

    def watch(function: Any, name: str, is_before: bool, result: Any, *args: Any) -> int:
        if not (is_before or name.startswith("vm.builtin")) and args and hasattr(args[-1], "numpy"):
            results.append(args[-1].numpy() if inner is None or len(results) in inner else None)
        return 0  # The machine goes on as it would have.

    def flat(value: Any) -> list[Any]:
        return [value.numpy()] if hasattr(value, "numpy") else [y for x in value for y in flat(x)]

    def run(*xs: Any) -> list[Any]:
        results.clear()
        outputs = flat(machine["main"](*map(tvm.runtime.tensor, xs)))
        return outputs + (results if inner is None else [results[at] for at in inner])

    if inner != []:
        machine.set_instrument(watch)
    return run
