"""What import-linter's layers leave open: cycles within a layer, names and version bounds."""

import ast
import re
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from packaging.version import Version

import quantfuzz
from quantfuzz.backends import built_in

HOME = Path(quantfuzz.__file__).parent
FILES = [*HOME.glob("*.py"), *(x for top in HOME.glob("[a-z]*/") for x in top.rglob("*.py"))]
TREES = {
    ".".join(file.relative_to(HOME.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(file.read_text())
    for file in FILES
    if "bundled" not in file.parts
}


def imported(tree):
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            home = getattr(node, "module", None)
            name = f"{home}.{alias.name}" if home else alias.name
            yield name if name in TREES else home


def test_no_modules_import_each_other_even_inside_functions():
    graph = {name: set(imported(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert "quantfuzz.oracle.judge" in graph["quantfuzz.checking.check"]
    TopologicalSorter(graph).prepare()  # raises CycleError


def trespasses(tree):
    """The backends that a module names, and what it imports of their private parts or of TVM."""
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    names = texts & (built_in().keys() - {"onnxruntime", "tensorrt"})  # a package, and a flow
    modules = "|".join(name.replace("-", "_") for name in built_in())
    private = rf"(?:import|from) tvm\b|backends(?:\.| import (?:.*, )?)(?:_\w+|(?:{modules})\b)"
    return [*names, *re.findall(private, ast.unparse(tree))]


def test_only_the_backends_name_a_backend_or_import_its_private_parts():
    outside = {name: x for name, x in TREES.items() if not name.startswith("quantfuzz.backends")}
    assert {name: found for name, x in outside.items() if (found := trespasses(x))} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import tvm",
        "from quantfuzz.backends._tvm import gpu",
        "from quantfuzz.backends import built_in, _tvm",
        "from quantfuzz.backends import tvm_onnx",
        "def f(): import quantfuzz.backends._unfolding",
        "import_module('quantfuzz.backends._tvm.gpu')",
        "name == 'qrelax'",
    ],
)
def test_that_check_can_fail(line):
    assert trespasses(ast.parse(line))


def test_what_goes_to_other_machines_is_python_3_9_and_imports_nothing_of_ours():
    files = [*HOME.glob("backends/_runtimes/*.py"), HOME / "runners/isolation.py"]
    for file in [*files, HOME / "bundles/run.py", HOME / "backends/_tvm/emulator/driver.py"]:
        tree = ast.parse(file.read_text(), feature_version=(3, 9))
        assert not any(str(name).startswith("quantfuzz") for name in imported(tree)), file


def test_a_class_name_stands_for_one_thing():
    # The files that go to other machines cannot import the exceptions that they name.
    ours = (tree for name, tree in TREES.items() if not re.search(r"_runtimes|\.driver$", name))
    nodes = (node for tree in ours for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_wheel_has_every_package():
    listed = tomllib.loads((HOME.parent / "pyproject.toml").read_text())["tool"]["setuptools"]
    inits = (x for x in (*FILES, *HOME.parent.glob("qrelax/**/*.py")) if x.name == "__init__.py")
    packages = {".".join(x.parent.relative_to(HOME.parent).parts) for x in inits}
    assert packages - {*listed["packages"]} == set()


def test_the_lowest_environment_has_each_lower_bound():
    project = tomllib.loads((HOME.parent / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][x] for x in ("dask", "onnx", "pt2e", "test"))
    bounds = dict(re.findall(r"([\w-]+)>=([\w.]+)", str([project["dependencies"], *extras])))
    pins = re.findall(r"(?m)^(\S+)==(\S+)", (HOME.parent / "constraints-lowest.txt").read_text())
    assert {k: Version(x) for k, x in pins} == {k: Version(x) for k, x in bounds.items()}
