"""Names each engine, and finds a Python that can import it."""

import importlib
import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.datasets import cache_folder
from benchmarks.engines import Engine, Problem


@dataclass(frozen=True)
class _Entry:
    module: str  # The library's. Its adapter is in this folder, as `<module>_engine`.
    adapter: str
    package: str | None  # What pip installs when the library is missing.


ENGINES = {
    "pilum": _Entry("pilum", "Pilum", None),
    "faiss-fastscan": _Entry("faiss", "FastScan", "faiss-cpu"),
    "faiss-rabitq": _Entry("faiss", "RaBitQ", "faiss-cpu"),
    "faiss-hnsw": _Entry("faiss", "Hnsw", "faiss-cpu"),
    "scann": _Entry("scann", "Scann", "scann"),
    "rabitqlib": _Entry("rabitqlib", "RaBitQLibrary", "rabitqlib"),
    "symphonyqg": _Entry("rabitqlib", "SymphonyQG", "rabitqlib"),
    "vsag": _Entry("pyvsag", "HGraph", "pyvsag"),
    "zvec": _Entry("zvec", "Zvec", "zvec"),
    "lorann": _Entry("lorann", "Lorann", "lorann"),
    "lance": _Entry("lance", "Lance", "pylance"),
}


def parse(spec: str) -> tuple[str, dict[str, str]]:
    """Splits `name` or `name:option=value,option=value`."""
    name, _, options = spec.partition(":")
    if name not in ENGINES:
        raise ValueError(f"no engine {name!r}: use one of {', '.join(ENGINES)}")
    pairs = [option.partition("=") for option in options.split(",") if option]
    return name, {key: value for key, _, value in pairs}


def create(spec: str, problem: Problem) -> Engine:
    name, options = parse(spec)
    entry = ENGINES[name]
    module = importlib.import_module(f"benchmarks.engines.{entry.module}_engine")
    engine: Engine = getattr(module, entry.adapter)(problem, **options)
    return engine


def engine_python(spec: str) -> Path:
    entry = ENGINES[parse(spec)[0]]
    return python_with(entry.module, entry.package) if entry.package else Path(sys.executable)


def python_with(module: str, package: str) -> Path:
    """This Python if it has `module`, else a cached environment that holds only `package`."""
    if importlib.util.find_spec(module):
        return Path(sys.executable)
    folder = cache_folder() / "environments" / package
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        print(f"Installing {package} in {folder}", file=sys.stderr)
        _run(sys.executable, "-m", "venv", "--without-pip", folder)
        _run(sys.executable, "-m", "pip", "--python", python, "install", "numpy", package)
        ready.touch()
    return python


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"it does not install: {result.stderr.strip()[-300:]}")
