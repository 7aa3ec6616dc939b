"""Which proxy leads to a cluster, by kubectl's rules."""

import ipaddress
import os
from urllib.parse import urlsplit

from nodeplan.cluster.backend.errors import ConfigError
from nodeplan.cluster.backend.live._entries import proxy_fault
from nodeplan.cluster.backend.live.connection import Cluster


def proxy_for(cluster: Cluster) -> str:
    """Empty for a direct connection."""
    if cluster.proxy_url or cluster.on_loopback:
        return cluster.proxy_url
    server = urlsplit(cluster.server)
    variable = f"{server.scheme.upper()}_PROXY"
    proxy = _from_environment(variable)
    port = server.port or (443 if server.scheme == "https" else 80)
    exceptions = _from_environment("NO_PROXY").lower().split(",")
    if not proxy or any(_covers(entry.strip(), server.hostname or "", port) for entry in exceptions):
        return ""
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if fault := proxy_fault(proxy):
        raise ConfigError(f"{variable}: {fault}")
    return proxy


def _from_environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, host: str, port: int) -> bool:
    """urllib's rule knows no address ranges, which is how clusters are usually listed."""
    if entry == "*":
        return True
    entry = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return bool(entry) and (host == entry or host.endswith("." + entry.removeprefix(".")))
