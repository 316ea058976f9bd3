"""The client on one core beside wrk, against nginx on up to four others; and its peak memory.

With small replies, one core of nginx is hardly faster than the clients, and narrows their gap.
`image_ab.py` is in no package: set IMAGE_AB to its path to have it measured too.
"""

import base64
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import PROGRAM, Row, measure, median
from real_servers import nginx
from scripted_server import png

CLIENT_CORE, *_OTHERS = sorted(os.sched_getaffinity(0), reverse=True)
SERVER_CORES = _OTHERS[-4:]
ROUNDS = 9
IMAGE_AB = os.environ.get("IMAGE_AB")
IMAGES = "/v1/images/generations"
LOCATIONS = """
    location /small { return 200 '{"ok": true}'; }
    location /v1 { error_page 405 =200 $uri; }"""


def wrk(folder: Path, url: str, connections: int) -> tuple[float, float]:
    """Requests a second, and the median latency, for the very request that we send."""
    script = folder / "post.lua"
    script.write_text(
        'wrk.method = "POST"\nwrk.body = "{}"\nwrk.headers["Content-Type"] = "application/json"\n'
        'wrk.headers["User-Agent"] = "infermeter"\nwrk.headers["Accept-Encoding"] = "identity"\n'
        'function done(_, latency) print("median " .. latency:percentile(50)) end'
    )
    text = subprocess.check_output(
        ["wrk", "-t1", f"-c{connections}", "-d2s", "-s", str(script), url], text=True
    )
    assert "Non-2xx" not in text, text
    rate, middle = re.findall(r"(?:Requests/sec:|median) +([\d.]+)", text)
    return float(rate), float(middle) / 1e6


def image_ab(script: str, url: str, connections: int) -> float:
    """Requests a second over its two passes, by its own clock."""
    command = [sys.executable, script, "--server-url", url.removesuffix(IMAGES)]
    with tempfile.TemporaryDirectory() as name:
        Path(name, "prompt.txt").write_text("x\n" * 2 * connections)
        subprocess.check_output([*command, "--concurrency", str(connections)], cwd=name)
        (saved,) = Path(name).glob("*.json")
        result = json.loads(saved.read_text())
    passes = result["use_pe_true"], result["use_pe_false"]
    assert not any(one["fail"] for one in passes), result
    return float(sum(one["success"] for one in passes) / sum(one["wall_time"] for one in passes))


def side_by_side(folder: Path, name: str, url: str, connections: int, *flags: object) -> None:
    rounds, script_rates = [], []
    for _ in range(ROUNDS):
        result = measure("load", url, *flags, "--concurrency", connections, "--duration", "2s")
        row = result["cases"][0]["contenders"][0]
        # As wrk counts: all requests over all the time, ramp and drain included.
        rate = row["requests"]["ok"] / row["requests"]["wall_time"]
        rounds.append((rate, median(row), *wrk(folder, url, connections)))
        if IMAGE_AB and url.endswith(IMAGES):
            script_rates.append(image_ab(os.path.abspath(IMAGE_AB), url, connections))
    rate, latency, their_rate, their_latency = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(r[0] / r[2] for r in rounds)
    print(f"median latency {latency * 1e6:.0f} us, wrk {their_latency * 1e6:.0f}", file=sys.stderr)
    question = f"Requests a second on one core, with nginx on {len(SERVER_CORES)}"
    question += f": {name}, {connections} at once"
    peers = {"wrk": f"{their_rate:,.0f}"}
    if script_rates:
        peers["`image_ab.py`"] = f"{statistics.median(script_rates):,.0f}"
    print(
        Row(question, f"{rate:,.0f} ({ratio:.2f}x)", peers, "at least wrk's", ratio >= 1),
        flush=True,
    )


def peak_memory(folder: Path, *arguments: object) -> float:
    """In MiB, by GNU time: a child of this large process would inherit its high mark."""
    command = [
        "/usr/bin/time",
        "-f",
        "%M",
        PROGRAM,
        "load",
        *map(str, arguments),
        "-q",
        "-o",
        f"{folder}/r.json",
    ]
    return int(subprocess.run(command, capture_output=True, text=True, check=True).stderr) / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "body.json").write_text("{}")
        (folder / "v1/images").mkdir(parents=True)
        image = base64.b64encode(png(1024, 1024, random.Random(0).randbytes(1_500_000))).decode()
        (folder / "v1/images/generations").write_text(json.dumps({"data": [{"b64_json": image}]}))
        folder.chmod(0o755)  # under root, nginx's workers are another user
        pinned = ("taskset", "-c", ",".join(map(str, SERVER_CORES)))
        with nginx(folder, LOCATIONS, prefix=pinned, workers=len(SERVER_CORES)) as port:
            os.sched_setaffinity(0, {CLIENT_CORE})
            small, raw = f"http://127.0.0.1:{port}/small", ("--body", folder / "body.json")
            images = f"http://127.0.0.1:{port}{IMAGES}"
            side_by_side(folder, "small replies", small, 64, *raw)
            side_by_side(folder, "small replies", small, 1, *raw)
            side_by_side(folder, "2 MB images", images, 64, "--prompt", "x")
            for url, flags, count in ((small, raw, 50_000), (images, ("--prompt", "x"), 640)):
                few, many = (
                    peak_memory(folder, url, *flags, "--concurrency", 64, "--requests", n)
                    for n in (count, 10 * count)
                )
                print(
                    f"{count:,} requests: {few:.1f} MiB; ten times as many: {many:.1f} MiB",
                    file=sys.stderr,
                )


if __name__ == "__main__":
    main()
