import pytest

from nodeplan.inventory.load import load_inventory


@pytest.fixture
def opened(tmp_path):
    """Writes `cluster.yaml` and any other files byte for byte, and loads them."""

    def write(text, others=None, *, main="cluster.yaml"):
        for name, content in {main: text, **(others or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode())
        return load_inventory(tmp_path / main)

    return write
