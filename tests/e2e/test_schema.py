import jsonschema
import pytest
from conftest import ROOT, read_result, strict_validator


@pytest.mark.parametrize(
    "place",
    [
        lambda result: result,
        lambda result: result["environment"]["cpu"],
        lambda result: result["cases"][0],
        lambda result: result["cases"][0]["comparisons"][0]["outputs"],
        lambda result: result["cases"][0]["contenders"][0],
        lambda result: result["cases"][0]["contenders"][0]["metrics"]["latency"]["rounds"][0],
    ],
)
def test_our_own_results_may_have_no_field_that_the_schema_lacks(place):
    result = read_result(ROOT / "tests/golden/suite-before.json")
    place(result)["undescribed"] = 1
    with pytest.raises(jsonschema.ValidationError, match="undescribed"):
        strict_validator().validate(result)
