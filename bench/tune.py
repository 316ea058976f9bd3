"""What `--layers` accounts for, and what `tune` finds beside measuring every candidate in full.

python bench/tune.py [layers] [resnet] [distilbert] [minilm] [repair] [--budget TIME] [--in-full]

The photographs are those of bench/agreement.py.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import ROOT, measure, median

MODELS = {
    "resnet": ("timm:resnet18.a1_in1k", "top5"),
    "distilbert": ("hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english", "labels"),
    "minilm": ("hf:sentence-transformers/all-MiniLM-L6-v2", "cosine"),
}


def account_for_layers() -> None:
    for name in ("resnet", "distilbert"):
        flags = ("--vary", "backend=torch,onnxruntime", "--layers", "--iterations", 60)
        (case,) = measure("run", MODELS[name][0], *flags)["cases"]
        matched = case["comparisons"][0]["layers"]["matched"]
        for row, share in zip(case["contenders"], matched, strict=True):
            in_layers = sum(layer["time"] for layer in row["layers"][:-1]) / median(row)
            print(f"{name} on {row['name']}: layers {in_layers:.0%} of a call, {share:.1%} matched")


def tune(target: str, flags: list[object], budget: str) -> dict[str, Any]:
    start = time.monotonic()
    case: dict[str, Any] = measure("tune", target, *flags, "--budget", budget)["cases"][0]
    print(f"{target}: {time.monotonic() - start:.0f} s of {budget}")
    for one in case["tuning"]["candidates"]:
        if one["fate"] != "untried":
            print(
                f"  {one['name']:<46} {one.get('speedup', 0):5.2f}x {one['time']:5.1f} s",
                one["fate"],
                one["reason"],
            )
    for found in case["comparisons"]:
        outputs = found["outputs"]
        print(
            f"  measured again: {found['speedup']:.2f}x {[round(x, 2) for x in found['ci95']]}, "
            f"{outputs.get('rows_agreeing')} of {outputs.get('rows')} rows",
            flush=True,
        )
    return case


def measure_in_full(target: str, flags: list[object], tuning: dict[str, Any]) -> None:
    """Gives each candidate an ordinary `run` beside the baseline."""
    start = time.monotonic()
    for one in tuning["candidates"]:
        keys = ",".join(f"{key}={value}" for key, value in one["settings"].items())
        (found,) = measure("run", target, f"{target}@{keys}", *flags)["cases"][0]["comparisons"]
        right = "" if found.get("outputs", {}).get("agree") else "wrong"
        print(f"  in full: {one['name']:<46} {found['speedup']:5.2f}x {right}", flush=True)
    print(f"  in full: {time.monotonic() - start:.0f} s")


def arguments_for(part: str, folder: Path, photos: Path | None) -> tuple[str, list[object]]:
    if part == "repair":
        sys.path.insert(0, str(ROOT / "tests/models"))
        import layered

        return str(layered.with_an_outlier(folder / "outlier.onnx")), ["--batch", 16]
    from agreement import crop_photos

    target, rule = MODELS[part]
    data = crop_photos(photos, folder) if part == "resnet" else ROOT / "examples/reviews.csv"
    return target, ["--data", data, "--agree", rule]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["layers", *MODELS, "repair"])
    parser.add_argument("--budget", default="5m")
    parser.add_argument("--in-full", action="store_true")
    parser.add_argument("--photos", type=Path)
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["INFERMETER_CACHE"] = f"{folder}/for-tune"
            if part == "layers":
                account_for_layers()
                continue
            target, flags = arguments_for(part, Path(folder), options.photos)
            case = tune(target, flags, options.budget)
            if options.in_full:
                os.environ["INFERMETER_CACHE"] = f"{folder}/in-full"
                measure_in_full(target, flags, case["tuning"])


if __name__ == "__main__":
    main()
