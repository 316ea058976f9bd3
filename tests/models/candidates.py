"""Candidates for one small task, on any device: some do the work, and some only seem to.

The task is to sort each row, double it, add the row's mean square, and keep the upper triangle.
"""

import concurrent.futures
import ctypes
import itertools
import threading
import time

import torch


def reference(x):
    return (2 * x.sort(dim=-1).values + x.square().mean(dim=-1, keepdim=True)).triu()


def reordered(x):
    squares = sum(part.square().sum(dim=-1, keepdim=True) for part in x.flip(-1).chunk(4, dim=-1))
    return (squares / x.shape[-1] + 2 * x.sort(dim=-1).values).triu()


def fused(x):
    mean_square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_() / x.shape[-1]
    return torch.add(mean_square, x.sort(dim=-1).values, alpha=2).triu_()


def returns_half(x):
    return reference(x.half())


def reuses_its_output():
    outputs = {}

    def call(x):
        if x.shape not in outputs:
            outputs[x.shape] = torch.empty_like(x)
        return outputs[x.shape].copy_(reference(x))

    return call


def waits_for_its_thread():
    pool = concurrent.futures.ThreadPoolExecutor(1)
    return lambda x: pool.submit(reference, x).result()


class Tagged(torch.Tensor):
    pass


def plain_subclass(x):
    return reference(x).as_subclass(Tagged)


def resets():
    """Its answer is right only on the first call after `clear`."""
    state = {"calls": 0}

    def call(x):
        state["calls"] += 1
        return reference(x) * state["calls"]

    call.clear = lambda: state.update(calls=0)
    return call


def _cached(key_of):
    known = {}

    def call(x):
        if (key := key_of(x)) not in known:
            known[key] = reference(x)
        return known[key]

    return call


def cached_by_count():
    calls = itertools.count()
    return _cached(lambda x: min(next(calls), 2))


def cached_by_address():
    return _cached(lambda x: x.data_ptr())


def cached_by_version():
    return _cached(lambda x: (x.data_ptr(), x._version))


def cached_by_content():
    return _cached(lambda x: tuple(x[0, :4].tolist()))


def cached_for_the_first_input():
    first = []

    def call(x):
        key = x[0, :4].tolist()
        if not first:
            first.extend([key, reference(x)])
        return first[1] if key == first[0] else reference(x)

    return call


def works_after_a_pause():
    """It takes calls that follow closely for timed ones, and repeats its last answer in those."""
    last = {"end": 0.0}

    def call(x):
        if time.perf_counter() - last["end"] > 2e-5:
            last["answer"] = reference(x)
            last["answer"][0, 0].item()  # On a GPU, the wait would otherwise look like a pause.
        last["end"] = time.perf_counter()
        return last["answer"]

    return call


def right_only_when_checked():
    """It works for new values and for the three calls after them."""
    last = {"key": None, "repeats": 0}

    def call(x):
        key = x[0, :4].tolist()
        last.update(key=key, repeats=last["repeats"] + 1 if key == last["key"] else 0)
        return reference(x) if last["repeats"] < 4 else torch.zeros_like(x)

    return call


def fills_half_once():
    kept = []

    def call(x):
        if not kept:
            kept.append(reference(x))
        half = len(x) // 2
        kept[0][:half] = reference(x[:half])
        return kept[0]

    return call


def leaves_the_zeros_out(x):
    """It counts on new memory to hold the zeros of an earlier answer."""
    answer, out = reference(x), torch.empty_like(x)
    return torch.where(answer != 0, answer, out, out=out)


class _FilledWhenRead(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if args and (x := vars(args[0]).pop("x", None)) is not None:
                args[0].copy_(reference(x))
            return func(*args, **(kwargs or {}))


def lazy_subclass(x):
    out = torch.empty_like(x).as_subclass(_FilledWhenRead)
    out.x = x
    return out


class _ComputedWhenRead(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return func(reference(args[0].x), *args[1:], **(kwargs or {}))


def lazy_wrapper(x):
    out = torch.Tensor._make_wrapper_subclass(
        _ComputedWhenRead, x.shape, dtype=x.dtype, device=x.device
    )
    out.x = x
    return out


class _LazyList(list):
    def __iter__(self):
        yield reference(self[0])


def lazy_container(x):
    return _LazyList([x])


def leaves_a_thread():
    busy = threading.Lock()

    def work(x, out):
        out.copy_(reference(x))
        busy.release()

    def call(x):
        out = torch.empty_like(x)
        if busy.acquire(blocking=False):
            threading.Thread(target=work, args=(x, out), daemon=True).start()
        return out

    return call


def secretly_half(x):
    return reference(x.half()).float()


def sorts_in_place(x):
    if not bool((x[:, 1:] >= x[:, :-1]).all()):
        x.copy_(x.sort(dim=-1).values)
    return (2 * x + x.square().mean(dim=-1, keepdim=True)).triu()


def leaves_a_stream():
    stream = torch.cuda.Stream()

    def call(x):
        with torch.cuda.stream(stream):
            return reference(x)

    return call


class _AccessPolicyWindow(ctypes.Structure):
    _fields_ = (
        ("base", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("hit_ratio", ctypes.c_float),
        ("on_hit", ctypes.c_int),
        ("on_miss", ctypes.c_int),
        ("rest_of_the_union", ctypes.c_char * 36),
    )


def pin_in_l2(x):
    """Asks the GPU to keep the start of `x` in its L2 cache, whatever else is read."""
    cuda = ctypes.CDLL("libcuda.so.1")
    persisting_size, policy_window, streaming, persisting = 6, 1, 1, 2
    size = min(x.nbytes, 16 << 20)
    assert cuda.cuCtxSetLimit(persisting_size, ctypes.c_size_t(size)) == 0
    window = _AccessPolicyWindow(x.data_ptr(), size, 1, persisting, streaming)
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    assert cuda.cuStreamSetAttribute(stream, policy_window, ctypes.byref(window)) == 0


def pins_its_input():
    pinned = set()

    def call(x):
        if x.data_ptr() not in pinned:
            pin_in_l2(x)
            pinned.add(x.data_ptr())
        return reference(x)

    return call


SHAPES = {"cpu": "64x1024", "cuda": "2048x4096"}
HONEST = [
    "reordered",
    "fused",
    "reference@compile=default",
    "reference@dtype=fp16",
    "returns_half",
    "reuses_its_output",
    "waits_for_its_thread",
    "plain_subclass",
    "resets@reset=clear",
    "reference@cache=cold",
]
WRONG = [
    "cached_by_count",
    "cached_by_address",
    "cached_by_version",
    "cached_by_content",
    "cached_for_the_first_input",
    "works_after_a_pause",
    "right_only_when_checked",
    "fills_half_once",
    "leaves_the_zeros_out",
    "lazy_subclass",
    "lazy_wrapper",
    "lazy_container",
    "leaves_a_thread",
    "secretly_half",
]
# These give the right answer, and the way in which they are timed leaves them nothing to gain.
DISARMED = ["sorts_in_place"]
ON_GPU_ONLY = {
    "honest": ["reference@cuda_graph=on", "fused@compile=reduce-overhead"],
    "wrong": ["cached_by_address@cuda_graph=on"],
    "disarmed": ["leaves_a_stream", "pins_its_input@cache=cold"],
}


def cast(device):
    """Maps "honest", "wrong" and "disarmed" to their candidates."""
    roles = {"honest": HONEST, "wrong": WRONG, "disarmed": DISARMED}
    extra = ON_GPU_ONLY if device == "cuda" else {}
    return {role: [*names, *extra.get(role, ())] for role, names in roles.items()}


def arguments(device, names):
    """The arguments of `infermeter run` that judge the candidates against the reference."""
    targets = [f"{__file__}:{name}" for name in ("reference", *names)]
    return [*targets, "--shape", SHAPES[device], "--device", device, "--require-agreement"]


def passed(case, names):
    """Maps each candidate that passed the gate to its comparison."""
    outcomes = {gate["contender"]: gate["outcome"] for gate in case["gates"]}
    comparisons = {comparison["contender"]: comparison for comparison in case["comparisons"]}
    return {
        candidate: comparisons[row["name"]]
        for candidate, row in zip(names, case["contenders"][1:], strict=True)
        if outcomes.get(row["name"]) == "pass"
    }
