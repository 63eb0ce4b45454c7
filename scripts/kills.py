"""Kill writers at seeded random moments, and starve them of disk. The old or the new index must open, whole.

    python scripts/kills.py [--kills 200] [--documents 3000] [--seed 0] [--disk FOLDER]

Half the kills come after a random share of the work's duration, and half at a random line of the commit. Writes fail
under a limit on file size or, with --disk, on a small file system of its own (such as a tmpfs), which is filled up.
Needs fork, so POSIX.
"""

import argparse
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

from whyrank import Index, StorageError, WhyrankError
from whyrank.index.format import manifest
from whyrank.index.store import LocalStore
from whyrank.index.write import commit

WORDS = [f"w{number}" for number in range(3000)]
REFUSED = 2
LARGEST_DISK = 64 << 20
SHORTAGES = 10


def records(rng, prefix, count):
    return [{"id": f"{prefix}{number}", "text": " ".join(rng.choices(WORDS, k=40))} for number in range(count)]


def synchronise(source, folder):
    LocalStore.synchronised([source], folder, settings={}, reading={})


def scenarios(scratch, rng, size):
    """By name: the folder that holds the old index, if there is one, and the work to be done on a copy of it."""
    for source, kept in (("first", "abc"), ("second", "abd")):
        (scratch / source).mkdir()
        for prefix in kept:
            lines = map(json.dumps, records(random.Random(prefix), prefix, size // 3))
            (scratch / source / f"{prefix}.jsonl").write_text("\n".join(lines))
    plain, crowded = scratch / "plain", scratch / "crowded"
    synchronise(scratch / "first", plain)
    Index.build([]).save(crowded)
    for prefix in "abcdefg":  # An eighth segment of this size sets off a merge.
        Index.open(crowded).update(add=records(rng, prefix, size // 8))
    replacements, eighth = records(rng, "a", size // 10), records(rng, "h", size // 8)

    def merge(folder):
        index = Index.open(folder)
        index.update(add=eighth)
        assert index.info()["segments"] == 1, "no merge took place"

    return {
        "build": (None, partial(synchronise, scratch / "first")),
        "index again": (plain, partial(synchronise, scratch / "second")),
        "save over": (plain, lambda folder: Index.build(scratch / "second").save(folder)),
        "update": (plain, lambda folder: Index.open(folder).update(add=replacements, remove=["b0"])),
        "merge": (crowded, merge),
    }


def state(folder):
    """Verifies every checksum. None where nothing was ever committed."""
    if not (folder / manifest.NAME).exists():
        return None
    index = Index(LocalStore.open(folder, thorough=True))
    return index.search("w1 w2 w3").to_dict()


def file_kinds(folder):
    return sorted(file.suffix for file in folder.iterdir())


def in_child(work, *, prepare=lambda: None, kill_after=None):
    """The exit status, which is negative for a signal. The child is forked, so no time goes on starting up."""
    ready, announce = os.pipe()
    pid = os.fork()
    if not pid:
        status = 0
        try:
            prepare()
            os.write(announce, b".")
            work()
        except StorageError:
            status = REFUSED
        except BaseException:
            traceback.print_exc()
            status = 1
        os._exit(status)
    os.close(announce)
    os.read(ready, 1)
    os.close(ready)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def trace_commit(on_line):
    """Call `on_line` before each line that the functions which write, sync and remove files run."""

    def inside(frame, event, argument):
        if event == "line":
            on_line()
        return inside

    def called(frame, event, argument):
        code = frame.f_code
        return inside if code.co_filename == commit.__file__ and not code.co_name.startswith("<") else None

    sys.settrace(called)


def die_at(line):
    lines = itertools.count()
    trace_commit(lambda: next(lines) == line and os.kill(os.getpid(), signal.SIGKILL))


class Trial:
    """One scenario, with what it gives when left alone."""

    def __init__(self, start, work, folder):
        self.start, self.folder, self.work = start, folder, partial(work, folder)
        self.reset()
        self.old, lines = state(folder), itertools.count()
        trace_commit(lambda: next(lines))
        self.work()
        sys.settrace(None)
        self.lines, self.new, self.files = next(lines), state(folder), file_kinds(folder)
        self.largest = max(file.stat().st_size for file in folder.iterdir() if not self.started_with(file))
        self.reset()
        began = time.perf_counter()
        assert in_child(self.work) == 0
        self.seconds = time.perf_counter() - began

    def started_with(self, file):
        return self.start is not None and (self.start / file.name).exists()

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.start:
            shutil.copytree(self.start, self.folder)

    def kill(self, rng, *, in_commit):
        """A child that finishes before its kill does not count, and is run again."""
        for attempt in range(100):
            self.reset()
            if in_commit:
                status = in_child(self.work, prepare=partial(die_at, rng.randrange(self.lines)))
            else:
                status = in_child(self.work, kill_after=rng.random() * self.seconds * 0.8**attempt)
            if status:
                return self.outcome() if status == -signal.SIGKILL else f"FAILED with status {status}"
        return "FAILED to land a kill"

    def starve(self, rng, disk):
        self.reset()
        room = rng.randrange(self.largest)
        if disk:
            (ballast := disk / "ballast").write_bytes(bytes(max(0, shutil.disk_usage(disk).free - room)))
            status = in_child(self.work)
            ballast.unlink()
        else:
            status = in_child(self.work, prepare=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room)))
        outcome = self.outcome()
        return outcome if (status, outcome) == (REFUSED, "old") else f"FAILED with status {status}: {outcome}"

    def outcome(self):
        """Which index is there. The next writer must be able to finish the work, and leave no debris."""
        try:
            found = state(self.folder)
            if found == self.new:
                return "new"
            if found != self.old:
                return "FAILED: neither index"
            self.work()
            mended = state(self.folder) == self.new and file_kinds(self.folder) == self.files
            return "old" if mended else "FAILED to recover"
        except WhyrankError as error:
            return f"FAILED: {error}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--documents", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path)
    given = parser.parse_args()
    if given.disk and shutil.disk_usage(given.disk).total > LARGEST_DISK:
        parser.error(f"--disk is filled up, so it must be a file system of at most {LARGEST_DISK >> 20} MB")
    os.environ["WHYRANK_KERNELS"] = "never"
    rng, outcomes = random.Random(given.seed), Counter()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir=given.disk) as written:
        plans = scenarios(Path(scratch), rng, given.documents)
        for place, (name, (start, work)) in enumerate(plans.items()):
            trial = Trial(start, work, Path(written) / "index")
            kills = len(range(place, given.kills, len(plans)))
            for number in range(kills):
                how = "killed in the commit" if number % 2 else "killed at a random time"
                outcomes[name, how, trial.kill(rng, in_commit=number % 2)] += 1
            for _ in range(min(SHORTAGES, 1 + kills // 4)):
                outcomes[name, "out of space", trial.starve(rng, given.disk and Path(written))] += 1
    for (name, how, outcome), count in sorted(outcomes.items()):
        print(f"{name:<12} {how:<24} {count:>4} {outcome}")
    failures = sum(count for key, count in outcomes.items() if key[2].startswith("FAILED"))
    print(f"{outcomes.total()} interruptions, {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
