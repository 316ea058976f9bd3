"""False verdicts on a drifting server, and alternating blocks beside a long run of one side."""

import collections

from harness import measure, median
from scripted_server import Server

TEXT = ("--api", "completions", "--model", "m", "--no-stream", "--prompt", "x")


def main() -> None:
    with Server() as server:
        verdicts: collections.Counter[str] = collections.Counter()
        for _ in range(100):
            flags = ("--set", "delay=0.005,drift=0.3", "--vary", "side=0,1", "--requests", 60)
            verdicts[
                measure("load", server.url, *TEXT, *flags)["cases"][0]["comparisons"][0]["verdict"]
            ] += 1
        print(f"identical sides, speed drifting by 30%: {dict(verdicts)}")

        for serial, delays in (("true", ("0.01", "0.015")), ("false", ("0.03", "0.06"))):
            common = (
                server.url,
                *TEXT,
                "--concurrency",
                16,
                "--requests",
                1600,
                "--set",
                f"serial={serial}",
            )
            rows = measure("load", *common, "--vary", f"delay={','.join(delays)}")["cases"][0][
                "contenders"
            ]
            for delay, row in zip(delays, rows, strict=True):
                alone = measure("load", *common, "--set", f"delay={delay}")["cases"][0][
                    "contenders"
                ][0]
                print(
                    f"serial={serial} delay={delay}: latency {median(row) / median(alone):.3f}x, "
                    f"throughput {row['throughput'] / alone['throughput']:.3f}x of a run alone"
                )


if __name__ == "__main__":
    main()
