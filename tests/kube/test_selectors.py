import pytest

from nodeplan.kube.selectors import Selector

LABELS = {"tier": "web", "example.com/cores": "16", "spot": ""}
MATCHING = ["", "tier=web", "tier == web", "tier!=batch", "gone!=x", "spot=", "spot", "! gone"]
MATCHING += ["tier in (batch, web)", "gone notin (x)", "example.com/cores>8", "tier,spot, !gone"]
OTHERS = ["tier=", "gone=", "tier!=web", "gone", "!spot", "tier notin (web)", "gone in (x)"]
OTHERS += ["example.com/cores<16", "tier>1", "gone<1", "tier=web,gone"]


@pytest.mark.parametrize("text", [*MATCHING, *OTHERS])
def test_a_selector_matches_as_kubectls_and_its_text_reads_back(text):
    selector = Selector.parse(text)
    assert selector.matches(LABELS) is (text in MATCHING)
    assert Selector.parse(str(selector)) == selector


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *((text, "is not a selector") for text in ("a b", "a,", ",a", "=b", "a in (b", "a=b=c", "!a=b")),
        ("a>b", "needs a whole number"),
        ("a=b/c", "not a valid label or taint value"),
        ("-a", "not a valid key"),
    ],
)
def test_what_is_no_selector(text, words):
    with pytest.raises(ValueError, match=words):
        Selector.parse(text)
