"""How many answers `dtype=int8` keeps, beside ONNX Runtime's quantiser as it is used by hand, and
what checking many rows costs.

python bench/agreement.py [distilbert] [minilm] [resnet] [rows] [--photos FOLDER]

The photographs are crops of those that scikit-image and scikit-learn ship. Both are installed into
a temporary folder, unless `--photos` names one that has them.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from harness import PROGRAM, ROOT, measure, median, onnx_chain
from onnxruntime.quantization import quantize_dynamic
from PIL import Image

MODELS = {
    "distilbert": ("hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english", "labels"),
    "minilm": ("hf:sentence-transformers/all-MiniLM-L6-v2", "cosine"),
    "resnet": ("timm:resnet18.a1_in1k", "labels"),
}
PHOTOS = (
    *(f"skimage/data/{name}.png" for name in ("astronaut", "camera", "chelsea", "coffee", "coins")),
    *(f"skimage/data/{name}" for name in ("motorcycle_left.png", "rocket.jpg", "brick.png")),
    *(f"sklearn/datasets/images/{name}.jpg" for name in ("china", "flower")),
)
CROPS = 400


def crop_photos(packages: Path | None, folder: Path) -> Path:
    if packages is None:
        packages = folder / "packages"
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", packages, "scikit-image", "scikit-learn"], check=True)
    (crops := folder / "photos").mkdir()
    draw = random.Random(0)
    for number in range(CROPS):
        photo = Image.open(packages / PHOTOS[number * len(PHOTOS) // CROPS]).convert("RGB")
        side = int(min(photo.size) * draw.uniform(0.6, 1))
        left, top = (draw.randint(0, length - side) for length in photo.size)
        photo.crop((left, top, left + side, top + side)).save(
            crops / f"{number:03}.jpg", quality=95
        )
    return crops


def show(name: str, case: dict[str, Any], contender: int) -> None:
    outputs = case["comparisons"][contender - 1]["outputs"]
    times = [median(case["contenders"][i]) for i in (0, contender)]
    print(
        f"  {name:<28} {outputs['rows_agreeing']} of {outputs['rows']} rows agree, least cosine "
        f"{outputs.get('cosine', float('nan')):.4f}; {1e3 * times[1]:.1f} ms against "
        f"{1e3 * times[0]:.1f} ms, {times[0] / times[1]:.2f}x"
    )


def compare(name: str, data: Path, folder: Path) -> None:
    """Runs the command alone, and then beside the file made by hand, on the same rows."""
    model, rule = MODELS[name]
    ours = f"{model}@backend=onnxruntime,dtype=int8"
    flags = ("--data", data, "--agree", rule, "--device", "cpu")
    print(f"{model} --agree {rule}", flush=True)
    start = time.monotonic()
    alone = measure("run", model, ours, *flags, "--keep", folder / name)["cases"][0]
    show(f"the command ({time.monotonic() - start:.0f} s)", alone, 1)

    exported = onnx.load(folder / name / alone["contenders"][1]["conversions"][0]["file"])
    del exported.graph.value_info[:]  # The quantiser fails on the shapes that the exporter records.
    by_hand = folder / f"{name}-by-hand.onnx"
    quantize_dynamic(exported, by_hand)
    beside = measure("run", model, ours, by_hand, *flags, "--repeats", 1, "--max-time", "3s")
    show("dtype=int8", beside["cases"][0], 1)
    show("quantize_dynamic by hand", beside["cases"][0], 2)


def cost(*arguments: object, folder: Path) -> str:
    """The peak is that of the largest process, be it the program or a worker."""
    saved = folder / "cost.json"
    command = [PROGRAM, "run", *map(str, arguments), "--quiet", "-o", str(saved)]
    # A child starts with its parent's peak, so a small Python stands between us and the program.
    report = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.monotonic()
    kibibytes = int(subprocess.check_output([sys.executable, "-c", report, *command]))
    seconds = time.monotonic() - start
    rows = json.loads(saved.read_text())["cases"][0]["comparisons"][0]["outputs"]["rows"]
    return f"{rows} rows checked in {seconds:.1f} s, peak {kibibytes / 1024:.0f} MiB"


def measure_rows(folder: Path) -> None:
    size = 1024
    model = onnx_chain(folder / "tiny.onnx", 1, rows=1, size=size)
    (folder / "prepare.py").write_text(
        "import numpy\n"
        f"def row(text): return numpy.random.default_rng(int(text)).random({size}, 'float32')\n"
    )
    flags = (model, model, "--device", "cpu", "--iterations", 100, "--repeats", 1)
    print(f"Two copies of one {size}x{size} product, at batch 1, with 100 timed calls")
    for count in (1_000, 10_000):
        (folder / "rows.txt").write_text("\n".join(map(str, range(count))))
        np.save(folder / "rows.npy", np.random.default_rng(0).random((count, size), np.float32))
        data = ("--data", folder / "rows.txt", "--preprocess", f"{folder}/prepare.py:row")
        print("  --data: ", cost(*flags, *data, folder=folder))
        print("  --input:", cost(*flags, "--input", folder / "rows.npy", folder=folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*MODELS, "rows"])
    parser.add_argument("--photos", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ.setdefault("INFERMETER_CACHE", str(folder / "cache"))
        for part in arguments.parts:
            if part == "rows":
                measure_rows(folder)
            elif part == "resnet":
                compare(part, crop_photos(arguments.photos, folder), folder)
            else:
                compare(part, ROOT / "examples/reviews.csv", folder)


if __name__ == "__main__":
    main()
