import pytest

from tests.support.commands import nodeplan


@pytest.mark.parametrize(
    "option", ["--concurrency 8", "--context x", "-l a=b", "--read-only --concurrency 8"]
)
def test_the_apps_options_need_no_command(option):
    assert "The app needs a terminal" in nodeplan(*option.split()).err
