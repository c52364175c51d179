"""``results markup`` against the W3C's validator, on snippets and on Debian's manuals.

Needs Java, and ``VNU_JAR`` set to the ``vnu.jar`` of ``npm install vnu-jar``.
"""

import json
import os
import random
import re
import resource
import subprocess
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import rig
from crawlproject.formats.markup import check
from tests.formats.test_markup import FAULTY, HEAD, VALID

SAMPLE = 150  # pages of each manual
MUTANTS = 400


def validate(files: list[Path]) -> tuple[dict[Path, list[dict]], float]:
    """The validator's errors for each file, and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [
        "java",
        "-jar",
        os.environ["VNU_JAR"],
        "--format",
        "json",
        "--stdout",
        "--errors-only",
        "--no-langdetect",
    ]
    output = subprocess.run([*command, *files], capture_output=True, check=False).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    errors = {file: [] for file in files}
    for message in json.loads(output)["messages"]:
        errors[Path(message["url"].removeprefix("file:"))].append(message)
    return errors, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def mutants() -> list[str]:
    """Valid pages, each with one tag or one sign dropped, or one tag doubled."""
    rng = random.Random(0)
    found = []
    while len(found) < MUTANTS:
        body = "\n".join(f"<div>{part}</div>" for part in rng.sample(VALID, 3))
        match = rng.choice(list(re.finditer(rng.choice(["<[^<>]+>", "<[^<>]+>", '[<>";]']), body)))
        found.append(HEAD + body[: match.start()] + rng.choice(["", "", match[0] * 2]) + body[match.end() :])
    return found


def compare(name: str, files: list[Path], errors: dict[Path, list[dict]]) -> None:
    started = time.process_time()
    ours = {file: check(file.read_bytes(), "text/html; charset=utf-8") for file in files}
    seconds = time.process_time() - started
    faulty = [file for file in files if errors[file]]
    alarms = [file for file in files if ours[file] and not errors[file]]
    lines = {
        file: {
            n for e in errors[file] for n in range(e.get("firstLine", e.get("lastLine", 1)), e.get("lastLine", 1) + 1)
        }
        for file in files
    }
    faults = [fault.line in lines[file] for file in files for fault in ours[file]]
    size = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"| {name} | {len(files)} | {len(faulty)} | {sum(bool(ours[file]) for file in faulty)} | {len(alarms)} "
        f"| {sum(faults)} of {len(faults)} | {size:.1f} MB in {seconds:.1f} s |"
    )
    if os.environ.get("VERBOSE"):
        for file in alarms:
            print("  we alone:", ours[file][0])
        missed = (e for file in files if not ours[file] or size > 1 for e in errors[file])
        for message, count in Counter(re.sub("“.*?”", "…", e["message"])[:100] for e in missed).most_common(25):
            print(f"  {count:5} {message}")
        print("  ours:", Counter(fault.code for file in files for fault in ours[file]))


def main() -> None:
    if "VNU_JAR" not in os.environ:
        raise SystemExit("This needs Java, and VNU_JAR set to the vnu.jar of `npm install vnu-jar`.")
    snippets = {
        "valid snippets": [HEAD + text for text in VALID],
        "faulty snippets": [HEAD + text.replace("§", "") for text, _ in FAULTY],
        "mutated snippets": mutants(),
    }
    print("| Pages | Count | Faulty, says the validator | Of those, we too | We alone | On its lines | Our CPU |")
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        sets = {}
        for name, texts in snippets.items():
            sets[name] = [Path(folder, f"{name.split()[0]}-{n}.html") for n in range(len(texts))]
            for file, text in zip(sets[name], texts, strict=True):
                file.write_bytes(text.encode())
        errors, _ = validate([file for files in sets.values() for file in files])
        for name, files in sets.items():
            compare(name, files, errors)
    manuals = map(rig.manual, rig.MANUALS)
    samples = {path.parent.name: random.Random(0).sample(sorted(path.rglob("*.html")), SAMPLE) for path in manuals}
    errors, seconds = validate([file for files in samples.values() for file in files])
    for name, files in samples.items():
        compare(name, files, errors)
    print(f"\nThe validator took {seconds:.0f} s of CPU for the manuals' pages.")


if __name__ == "__main__":
    main()
