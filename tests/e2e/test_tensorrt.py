"""What TensorRT's backend does without a GPU. The rest is in tests/gpu."""

import subprocess

import onnx_models as models
import pytest
import tensorrt_engines as engines
from conftest import PROGRAM, QUICK
from tensorrt_engines import RefusedError, TensorRT, batches
from tensorrt_stand_in import VERSIONS, plan

HAS_GPU = "cuda:0" in subprocess.run([PROGRAM, "doctor"], capture_output=True, text=True).stdout


@pytest.fixture(params=engines.STAND_INS)
def stand_in(request, tmp_path):
    return TensorRT.of(request.param, tmp_path)


@pytest.fixture
def newest(tmp_path):
    return TensorRT.of("11", tmp_path)


@pytest.fixture
def real(tmp_path):
    # Only the edition for RTX builds without a GPU.
    if engines.REAL is None or (engines.REAL == "tensorrt" and not HAS_GPU):
        pytest.skip("needs TensorRT")
    return TensorRT.of("real", tmp_path)


def test_doctor_finds_it(infermeter, newest):
    report = infermeter("doctor", env=newest.env, save=False).ok().stdout
    assert VERSIONS["11"] in report.partition("  tensorrt")[2]


def test_an_engine_on_the_cpu_costs_only_its_row(run, newest, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    outcome = run(model, newest.build(model, *batches(1)), env=newest.env)
    assert [row["status"] for row in outcome.rows] == ["ok", "failed"]
    assert outcome.rows[1]["backend"] == "tensorrt"
    assert "GPU" in outcome.rows[1]["error"]


@pytest.mark.parametrize("name", ["m.engine", "m.plan", "M.TRT"])
def test_missing_and_empty_engines_are_refused(infermeter, tmp_path, name):
    assert infermeter("run", name, *QUICK).refused(name, "engine")
    (tmp_path / name).touch()
    assert infermeter("run", name, *QUICK).refused(name, "empty")


def test_an_engine_takes_no_keys_for_building(run):
    assert run("m.engine@build.workspace=1GiB").refused("unknown key", "host_code")


def test_the_builder_tunes_a_profile_for_each_case(stand_in, tmp_path):
    model = models.dense(tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    built = plan.read(stand_in.build(model, *batches(1, 4, 4), {"x": [2, 33]}))
    assert built["profiles"] == [{"x": [[1, 32]] * 3}, {"x": [[4, 32]] * 3}]
    assert built["detailed"]
    assert built["tf32"]
    assert stand_in.tool == f"TensorRT {VERSIONS[stand_in.release]}"


def test_the_builders_keys(stand_in, tmp_path):
    settings = {
        "dtype": "fp32",
        "build.profiles": "one",
        "build.workspace": "1.5GiB",
        "build.optimization_level": "5",
    }
    model = models.dense(tmp_path / "m.onnx")
    built = plan.read(stand_in.build(model, *batches(8, 1, 4), settings=settings))
    assert built["profiles"] == [{"x": [[1, 32], [4, 32], [8, 32]]}]
    assert (built["tf32"], built["workspace"], built["level"]) == (False, 3 << 29, 5)


def test_a_shape_tensors_range_is_whole_or_left_out(stand_in, tmp_path):
    model = engines.reshaper(tmp_path / "m.onnx")
    engine = stand_in.build(model, {"size": [2]}, values={"size": [4, 16]})
    twice = plan.altered(
        engine, tmp_path / "two.engine", profiles=plan.read(engine)["profiles"] * 2
    )
    whole = {"min": [4, 16], "optimum": [4, 16], "max": [4, 16]}
    ranges = stand_in.describe(twice)["inputs"][0]["ranges"]
    assert ranges == ([] if stand_in.release == "8.6" else [whole] * 2)


def test_the_file_decides_the_precision(stand_in, tmp_path):
    for model, dtype in ((engines.half, "float16"), (engines.quantised, "int8")):
        built = plan.read(stand_in.build(model(tmp_path / "m.onnx"), *batches(1)))
        assert dtype in built["dtypes"].values()


@pytest.mark.parametrize("registers_itself", [False, True])
def test_plugins_are_loaded_before_the_model(newest, tmp_path, registers_itself):
    model = engines.unary(tmp_path / "m.onnx", "LibraryNegate")
    with pytest.raises(RefusedError, match=r"LibraryNegate.*plugins=PATH"):
        newest.build(model, *batches(1))
    library = engines.plugin_library(tmp_path / "plugin.so", registers_itself)
    engine = newest.build(model, *batches(1), settings={"plugins": f"[{library}, libm.so.6]"})
    assert plan.read(engine)["nodes"][0]["op"] == "LibraryNegate"


@pytest.mark.parametrize(
    ("case", "settings", "message"),
    [
        ({"x": [1, 32]}, {"build.workspace": "1024"}, "not a size"),
        ({"x": [1, 32]}, {"plugins": "./absent.so"}, "cannot load './absent.so'"),
        ({"other": [1, 32]}, {}, "input 'x' has no shape"),
        ({"x": [1, 33]}, {}, "no case has shapes"),
    ],
)
def test_the_builder_names_the_cause(newest, tmp_path, case, settings, message):
    with pytest.raises(RefusedError, match=message):
        newest.build(models.dense(tmp_path / "m.onnx"), case, settings=settings)


def test_the_real_builder(real, tmp_path):
    settings = {"dtype": "fp32", "build.workspace": "1GiB", "build.optimization_level": "1"}
    external = models.dense(tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    built = [
        real.build(external, *batches(1, 4), settings=settings),
        real.build(models.dense(tmp_path / "fixed.onnx", batch=1), *batches(1, 4)),
        real.build(engines.half(tmp_path / "half.onnx"), *batches(1, 4)),
        real.build(engines.quantised(tmp_path / "int8.onnx"), *batches(2)),
        real.build(
            engines.reshaper(tmp_path / "reshape.onnx"), {"size": [2]}, values={"size": [4, 16]}
        ),
    ]
    assert all(engine.read_bytes()[1:4] == b"trt" for engine in built)
    assert real.tool.startswith("TensorRT ")


def test_the_real_builders_refusals(real, tmp_path):
    with pytest.raises(RefusedError, match=r"cannot read the ONNX model: .*Unheard"):
        real.build(engines.unary(tmp_path / "m.onnx", "Unheard"), *batches(1))
    with pytest.raises(RefusedError, match=r"cannot build the engine: .*Error"):
        real.build(engines.reshaper(tmp_path / "r.onnx"), {"size": [2]}, values={"size": [5, 5]})
