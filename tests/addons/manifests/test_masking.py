from nodeplan.addons.manifests.masking import masked_diff, scrubbed
from tests.addons.manifests.objects import make, manifests

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def test_no_view_of_a_manifest_shows_a_secret_value():
    secret = make(
        "Secret",
        "s",
        {LAST_APPLIED: '{"data":{"a":"VALUE"}}', "owner": "shop"},
        data={"a": "VALUE"},
        stringData={"b": "VALUE"},
        stringdata="VALUE",
    )
    for manifest in manifests(secret, make("Template", "t", objects=[secret])):
        assert "VALUE" not in manifest.yaml() + repr(manifest) + str(manifest.as_json())
        assert "owner: shop" in manifest.yaml() and "b: (hidden)" in manifest.yaml()
        assert "VALUE" in str(manifest.content)


def test_a_diff_shows_only_which_values_changed():
    old = make("Secret", "s", data={"same": "VALUE", "changed": "VALUE1", "gone": "VALUE"})
    new = make("Secret", "s", data={"same": "VALUE", "changed": "VALUE22", "new": "VALUE"})
    assert masked_diff(old, new)[-5:] == (
        "   same: (hidden)",
        "-  changed: (hidden, before)",
        "-  gone: (hidden)",
        "+  changed: (hidden, after)",
        "+  new: (hidden)",
    )


def test_a_message_loses_a_value_in_either_encoding():
    secret = make("Secret", "s", data={"password": "aHVudGVyMg=="})
    assert scrubbed("hunter2 (aHVudGVyMg==) is weak", secret) == "(hidden) ((hidden)) is weak"
