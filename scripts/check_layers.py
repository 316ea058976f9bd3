"""Checks that each folder of src/ includes only the folders that it lists, and stays small."""

import re
import sys
from pathlib import Path

MAY_USE = {
    "base": "",
    "sys": "base",
    "model": "base",
    "plan": "base model",
    "stats": "base model",
    "judge": "base model plan stats",
    "formats": "base sys model plan stats",
    "device": "base sys model stats",
    "cluster": "base sys formats",
    "measure": "base sys model plan stats judge formats device",
    "backends": "base sys model plan stats formats device measure",
    "convert": "base sys model plan formats device measure backends",
    "ops": "base sys model plan stats judge device measure backends",
    "load": "base sys model plan stats judge formats cluster",
    "report": "base model plan stats formats",
    "compat": "base sys model plan stats formats report",
    "app": "base sys model plan stats judge formats device cluster measure backends convert ops "
    "load report compat",
    "cli": "base sys model plan judge formats cluster measure backends convert load report compat "
    "app",
}
MOST_FILES = 30


def main() -> int:
    source = Path(__file__).resolve().parent.parent / "src"
    faults = []
    for path in sorted(source.rglob("*")):
        folder = path.relative_to(source).parts[0]
        if folder not in MAY_USE:
            faults.append(f"{path}: {folder}/ is not listed in {Path(__file__).name}")
        elif path.is_dir():
            if sum(child.is_file() for child in path.iterdir()) > MOST_FILES:
                faults.append(f"{path} has more than {MOST_FILES} files, so more than one job")
        else:
            for header in re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE):
                if header.partition("/")[0] not in (folder, *MAY_USE[folder].split()):
                    faults.append(f"{path}: {folder}/ may not include {header}")
    print(*faults or ["layers: ok"], sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
