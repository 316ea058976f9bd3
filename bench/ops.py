"""Our kernels beside PyTorch's in one interleaved run. Flags are passed on to `infermeter ops`."""

import sys

from harness import measure, median


def main() -> None:
    on_gpu = "cpu" not in sys.argv
    names = "silu,sigmoid,normalize,matmul,copy" + (",rand_device,h2d,d2h" if on_gpu else "")
    result = measure("ops", "--ops", names, "--vary", "backend=torch,native", *sys.argv[1:])
    metric = "kernel" if on_gpu else "latency"
    copies = {
        case["params"]["dim"]: median(case["contenders"][1], metric)
        for case in result["cases"]
        if case["params"]["op"] == "copy"
    }
    print(f"{metric + ', us':<24}    native     torch  speed-up         interval  of copy")
    for case in result["cases"]:
        theirs, ours = (median(row, metric) for row in case["contenders"])
        (found,) = (c for c in case["comparisons"] if c["metric"] == metric)
        interval = "[{:.3f}, {:.3f}]".format(*found["ci95"])
        line = f"{case['name']:<24}{ours * 1e6:>10.2f}{theirs * 1e6:>10.2f}"
        line += f"{found['speedup']:>10.3f}{interval:>17}"
        if case["params"]["op"] in ("silu", "sigmoid", "normalize"):
            line += f"{copies[case['params']['dim']] / ours:>9.0%}"
        print(line)


if __name__ == "__main__":
    main()
