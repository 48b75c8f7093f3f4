"""Samples the memory of another process from /proc."""

import re
import threading
from pathlib import Path
from typing import Self

_INTERVAL_SECONDS = 0.01
_SAMPLES_PER_MAP_READ = 10
_LARGE_MAPPING_BYTES = 16 << 20
_WRITABLE_FILE = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) rw.([ps]) \S+ \S+ [1-9]", re.MULTILINE)


class PeakMemory:
    """The most that was resident in anonymous, shared and writable mappings during a block.

    Files mapped read-only do not count: the kernel can drop their pages at any time.
    """

    def __init__(self, pid: int) -> None:
        self.bytes = 0
        self._folder = Path(f"/proc/{pid}")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    def _sample(self) -> None:
        count, mapped, last = 0, 0, False
        while not last:
            last = self._stop.wait(_INTERVAL_SECONDS)
            try:
                if count % _SAMPLES_PER_MAP_READ == 0:
                    mapped = self._writable_file_bytes()
                status = (self._folder / "status").read_text()
            except OSError:  # The process has ended, which its owner reports.
                return
            resident = _field(status, "RssAnon") + _field(status, "RssShmem")
            self.bytes = max(self.bytes, resident + mapped)
            count += 1

    def _writable_file_bytes(self) -> int:
        # Reading smaps stalls the process, so libraries' small data sections do not cause it.
        if not any(
            sharing == "s" or int(end, 16) - int(start, 16) > _LARGE_MAPPING_BYTES
            for start, end, sharing in _WRITABLE_FILE.findall((self._folder / "maps").read_text())
        ):
            return 0
        mappings = re.split(r"\n(?=[0-9a-f]+-)", (self._folder / "smaps").read_text())
        return sum(
            _field(mapping, "Rss") - _field(mapping, "Anonymous")
            for mapping in mappings
            if _WRITABLE_FILE.match(mapping)
        )


def _field(text: str, name: str) -> int:
    match = re.search(rf"^{name}:\s+(\d+) kB", text, re.MULTILINE)
    return int(match[1]) * 1024 if match else 0
