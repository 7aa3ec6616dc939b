import pytest

from nodeplan.kube.duration import canonical_duration, parse_duration
from nodeplan.kube.version import Version, parse_version, version_sort_key

SECONDS = {
    "0": 0,
    "90": 90,
    "1.5": 1.5,
    "1m30": 90,
    "1m30s": 90,
    ".5s": 0.5,
    "500us": 0.0005,
    "1h2ms": 3600.002,
}


@pytest.mark.parametrize(("text", "seconds"), SECONDS.items())
def test_a_duration_in_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "s", "-1s", "1d", "1 s", "1e3", "nan", "1.2.3s", "9" * 40, "1s\n"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_in_a_file_for_go_a_number_needs_its_unit():
    assert canonical_duration("60s") == "1m0s"
    with pytest.raises(ValueError, match="lacks a unit"):
        canonical_duration("1m30")


def test_the_parts_of_a_version():
    assert parse_version("1.30") == Version(1, 30)
    assert parse_version("v1.29.0-eks-1-29-4") == Version(1, 29, 0, "-eks-1-29-4")
    with pytest.raises(ValueError, match="is not a version"):
        parse_version("1.3x")


def test_versions_sort_by_number():
    ordered = ["", "v1.9.11", "v1.30.0-rc.2", "v1.30.0", "v1.30.2-gke.99", "v1.30.2-gke.100", "v1.30.10+k3s1"]
    assert [version_sort_key(text) for text in ordered] == sorted({*map(version_sort_key, ordered)})
