import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.addons.config_hash import NoJsonForm, config_hash, go_json, hash_key


@pytest.mark.parametrize(
    ("value", "digest"),
    [
        ({}, "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"),
        ("[Global]\nregion = a\n", "3f22177992bd847550f4f8275bc00b0d439511dfd083db8ca7485f249bc46637"),
        (
            {"b": 1, "a": [True, None, "x"]},
            "54a65415ad370228851a1da4b31b6fd42dc58b19a50d35cae759325f7388ce64",
        ),
        ({"url": "a<b>&c", "n": "é"}, "f172094971ed02ac001aee3209266abf43003e55406e0ecc0717bebde17ae8e4"),
        (
            {"f": 1.0, "g": 0.5, "h": 1e21, "i": 1e-7, "j": 1e-5, "k": 1e20},
            "c65a37184b3b26d3be3e03384d4e74eb60e5d6ba91f773c5988f3117d8ffe062",
        ),
    ],
)
def test_known_hashes(value, digest):
    assert config_hash(value) == digest


@pytest.mark.parametrize(
    ("value", "form"),
    [
        ({"😀": {"b": 1, "B": 2}, "\uffff": [2, 1]}, '{"\uffff":[2,1],"😀":{"B":2,"b":1}}'),
        ("\u2028\u2029/\x7f", '"\\u2028\\u2029/\x7f"'),
        ('"\\\n\r\t\b\f\x00\x1f', r'"\"\\\n\r\t\b\f\u0000\u001f"'),
        (
            [1e-6, 9.5e-7, -1e-10, 1.5e300, 1e16, -0.0, 100.0],
            "[0.000001,9.5e-7,-1e-10,1.5e+300,10000000000000000,-0,100]",
        ),
        (b"\xff\xfe", '"//4="'),
    ],
)
def test_the_json_form_is_gos(value, form):
    assert go_json(value) == form


@pytest.mark.parametrize("value", [math.nan, [math.inf], {"a": -math.inf}, {1}, {1: 2}, object(), "\ud800"])
def test_what_has_no_json_form_is_an_error(value):
    with pytest.raises(NoJsonForm):
        config_hash(value)


_SCALARS = st.none() | st.booleans() | st.text() | st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)
)
def test_the_form_reads_back_as_the_value(value):
    assert json.loads(go_json(value), parse_int=float) == value


def test_the_annotations_key():
    assert (hash_key("example.com"), hash_key("")) == ("example.com/config-hash", "config-hash")
