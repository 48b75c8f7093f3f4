"""Runs clang-tidy on every C++ file: tidy.py BUILD_FOLDER [FOLDER...].

Parsing Arrow's headers takes most of the time, so each folder is checked as one translation unit.
A folder that passed is checked again only when its files, their headers or the settings change.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOP_FOLDERS = ("include", "src", "python", "tests", "benchmarks", "examples")
CONFIG = ROOT / ".clang-tidy"


def read_commands(build):
    """The compiler and preprocessor flags for each folder that the build compiles."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        flags = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if word.startswith(("-I", "-D", "-std=", "-isystem")) or before == "-isystem"
        ]
        source = Path(entry["file"])
        if source.parent.name == "Unity":  # CMake's own unity file stands for those it includes
            source = source.parent / re.findall(r'#include "(.*)"', source.read_text())[0]
        commands[source.resolve().parent] = (compiler, flags)
    return commands


def fingerprint(unity, compiler, flags):
    # -MM lists the project's own files; those of the system count through the paths in the flags.
    listing = subprocess.run([compiler, *flags, "-MM", unity], capture_output=True, text=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    digest = hashlib.sha256(version + CONFIG.read_bytes() + repr(flags).encode())
    for path in shlex.split(listing.stdout.replace("\\\n", " "))[1:]:
        digest.update(Path(path).read_bytes())
    return digest.hexdigest() if listing.returncode == 0 else None


def check(folder, scratch, compiler, flags):
    name = folder.relative_to(ROOT)
    unity = scratch / f"{'-'.join(name.parts)}.cc"
    unity.write_text("".join(f'#include "{path}"\n' for path in sorted(folder.glob("*.cc"))))
    stamp = unity.with_suffix(".passed")
    current = fingerprint(unity, compiler, flags)
    if stamp.exists() and stamp.read_text() == current:
        return True
    start = time.monotonic()
    own_files = f"^{ROOT}/({'|'.join(TOP_FOLDERS)})/"
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", f"--header-filter={own_files}"]
    result = subprocess.run([*command, unity, "--", *flags], capture_output=True, text=True)
    passed = result.returncode == 0
    outcome = "passed" if passed else f"failed\n{result.stdout or result.stderr}"
    print(f"clang-tidy {name} ({time.monotonic() - start:.0f} s): {outcome}", flush=True)
    if passed and current:
        stamp.write_text(current)
    return passed


def main(build, *chosen):
    scratch = Path(build).resolve() / "tidy"
    scratch.mkdir(exist_ok=True)
    commands = read_commands(Path(build))
    like_the_library = commands[ROOT / "src" / "base"]  # for examples, which build on their own
    folders = {path.parent for top in chosen or TOP_FOLDERS for path in (ROOT / top).rglob("*.cc")}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [
            pool.submit(check, folder, scratch, *commands.get(folder, like_the_library))
            for folder in sorted(folders)
        ]
    sys.exit(0 if all(future.result() for future in checks) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
