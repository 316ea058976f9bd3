"""Runs clang-format and clang-tidy on all C++; with --format, rewrites the files instead.

Other arguments choose the translation units whose paths contain them.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent


def tidy(unit: str) -> bool:
    command = [str(TOOLS / "clang-tidy"), "--quiet", "-p", str(ROOT / "build"), unit]
    options = [f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
    print(done.stdout if done.returncode == 0 else done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    files = [
        path
        for folder in ("include", "src", "tests", "bench", "examples")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cpp", ".hpp", ".cu", ".cuh")
    ]
    rewrite = "--format" in sys.argv
    mode = ["-i"] if rewrite else ["--dry-run", "--Werror"]
    status = subprocess.run([TOOLS / "clang-format", *mode, *files], check=False).returncode
    if rewrite:
        return status
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    units = [
        entry["file"]
        for entry in database
        if "/_deps/" not in entry["file"] and not entry["file"].endswith(".cu")
        if len(sys.argv) == 1 or any(word in entry["file"] for word in sys.argv[1:])
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(tidy, units))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    return 0 if status == 0 and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
