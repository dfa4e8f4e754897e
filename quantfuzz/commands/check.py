"""quantfuzz check"""

import tempfile
import time
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from quantfuzz import environment, explain, terminal
from quantfuzz.campaign import folder, worker
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands import Status
from quantfuzz.commands.options import known_bugs, settings_from
from quantfuzz.converters import BUILT_IN
from quantfuzz.errors import SetupError
from quantfuzz.generators import jsonfile
from quantfuzz.generators.domain import known
from quantfuzz.generators.flows import ENGINES
from quantfuzz.layers import display, tasks
from quantfuzz.layers.files import Shelf, id_of
from quantfuzz.layers.outcome import LayerFinding, Outcome
from quantfuzz.layers.request import Request
from quantfuzz.loading import name_of
from quantfuzz.settings import DEFAULT_CONVERTER, Settings
from quantfuzz.verdict import OF_THE_CONVERTER

_FOR_ONNX = "tvm-onnx"
_REMEDIES = {
    "unsupported": "the converter declined the model; try another --converter",
    "compiled": "the model was compiled but not run; if that is enough, pass --compile-only",
}


def main(args: Namespace) -> Status:
    request = Request(args.model, args.input, args.onnx, args.engine, not args.no_weights)
    request.check_files()
    known("engine", [args.engine] if args.engine else [], list(ENGINES))
    settings = _settings(args)
    name = name_of(settings.converter)
    bugs, bundled = known_bugs(args, settings.converter)

    with (
        folder.claimed(args.out),
        tempfile.TemporaryDirectory() as scratch,
        Pool(1, forks=False) as pool,
    ):
        started, clock = datetime.now().astimezone(), time.monotonic()
        terminal.say(f"checking {request.model} with {name} on {settings.target}")
        progress = display.Progress(Path(scratch) / "progress")
        try:
            progress.result(pool.submit(tasks.load, request, settings, progress.file))
        except BrokenProcessPool:
            remedy = "check that PyTorch alone can load it and run it on these inputs"
            raise SetupError(
                f"the process died while it loaded {request.model}; {remedy}"
            ) from None
        outcome = progress.result(pool.submit(tasks.examine))
        display.show(outcome)
        folder.set_aside_earlier_summary(args.out)
        summary = _summary(request, settings, outcome)
        summary |= {"started": started.isoformat(timespec="seconds"), "findings": []}
        try:
            found = progress.result(pool.submit(tasks.findings, bundled))
            shelf = Shelf(args.out, outcome.profile, bugs, bundled, _arguments(request, settings))
            summary["findings"] = _stored(found, shelf)
            summary["cpu_seconds"] = round(pool.submit(worker.cpu_seconds).result(), 2)
            summary |= {"finished": True, "interrupted": False}
        finally:
            summary["seconds"] = round(time.monotonic() - clock, 2)
            jsonfile.write(args.out / folder.SUMMARY_FILE, summary, folder.SUMMARY_FORMAT)
    terminal.say(f"wrote {args.out / folder.SUMMARY_FILE}")
    return _status(outcome, summary["findings"], args)


def _settings(args: Namespace) -> Settings:
    converter = args.converter or (_FOR_ONNX if args.onnx else DEFAULT_CONVERTER)
    if args.onnx and converter in BUILT_IN and not BUILT_IN[converter].uses_onnx:
        readers = " or ".join(name for name, built_in in BUILT_IN.items() if built_in.uses_onnx)
        raise SetupError(f"{converter} reads no ONNX file; drop --onnx, or choose {readers}")
    if args.onnx and (reason := BUILT_IN["onnxruntime"].why_unavailable()):
        raise SetupError(f"--onnx is unavailable: {reason}")
    return settings_from(args, converter)


def _arguments(request: Request, settings: Settings) -> list[str]:
    flags = {"input": request.input, "onnx": request.onnx, "engine": request.engine}
    flags |= {"converter": settings.converter, "target": settings.target}
    flags |= {"tolerance": settings.tolerance, "timeout": f"{settings.timeout:f}"}
    words = [f"--{flag}={value}" for flag, value in flags.items() if value]
    words += [f"--option={key}={value}" for key, value in settings.options.items()]
    words += [f"--memory={settings.memory}", *["--compile-only"] * settings.compile_only]
    return [*words, "--no-config", "--", request.model]


def _summary(request: Request, settings: Settings, outcome: Outcome) -> dict[str, Any]:
    """As it stands until the findings are reduced."""
    verdict = outcome.verdict
    return {
        "command": "check",
        "model": request.model,
        "seed": 0,
        "converter": outcome.profile.name,
        "converter_reference": settings.converter,
        "converter_version": outcome.profile.declared.version,
        "target": settings.target,
        "tolerance": settings.tolerance,
        "engine": outcome.engine,
        "finished": False,
        "interrupted": True,
        "harness_errors": int(verdict.name == "harness-error"),
        "cases": 1,
        "samples": outcome.samples,
        "conversions": outcome.conversions,
        "cpu_seconds": 0,
        "pinned": round(verdict.pinned, 5),
        "verdicts": {verdict.name: 1},
        "explanation": verdict.explanation,
        "notes": list(outcome.notes),
        "allowances": dict(verdict.allowances),
        "drift": round(verdict.drift, 2),
        "layers": [asdict(row) for row in outcome.rows],
        "versions": environment.versions(),
        "cpu": environment.cpu(),
    }


def _stored(found: Sequence[LayerFinding], shelf: Shelf) -> list[dict[str, Any]]:
    """Layers that reduce to the same case are one finding, under the first one's name."""
    entries: dict[str, dict[str, Any]] = {}
    for item in sorted(found, key=lambda item: item.verdict.name not in OF_THE_CONVERTER):
        if earlier := entries.get(id_of(item)):
            earlier["hits"] += 1
            continue
        entry = shelf.store(item)
        entries[entry["id"]] = entry
        is_ours = entry["verdict"] in OF_THE_CONVERTER
        where = f" at {entry['layer']}" if entry["layer"] else ""
        line = f"{'known' if entry['known'] else 'NEW'} {entry['verdict']} in {entry['component']}"
        terminal.say(f"{line}{where}: {entry['title']}", "bold red" if is_ours else "bold yellow")
        details = [*[item.verdict.explanation] * (not is_ours), *entry["notes"]]
        terminal.say(explain.indented("\n".join([*details, str(shelf.out / entry["path"])])))
    return list(entries.values())


def _status(outcome: Outcome, findings: Sequence[dict[str, Any]], args: Namespace) -> Status:
    name = outcome.verdict.name
    if name == "harness-error":
        terminal.say("harness error, a bug in quantfuzz. Please report it", "bold magenta")
        return Status.HARNESS_ERROR
    new = [finding["verdict"] for finding in findings if not finding["known"]]
    if any(verdict in OF_THE_CONVERTER or args.fail_on_pytorch for verdict in new):
        return Status.FINDING
    if name in ("pass", *OF_THE_CONVERTER) or (name == "compiled" and args.compile_only):
        return Status.OK
    cause = outcome.verdict.explanation.partition("\n")[0]
    raise SetupError(_REMEDIES.get(name, f"the check was not conclusive: {cause}"))
