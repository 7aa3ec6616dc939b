"""Addresses, ranges and host names. A check returns its input or raises ValueError."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from nodeplan.kube.syntax import check_subdomain

MOST_EXCLUDED_ADDRESSES = 4096

_Address = IPv4Address | IPv6Address


def is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return "%" not in text


def check_cidr(text: str) -> str:
    _network(text)
    return text


def check_san(text: str) -> str:
    if not is_address(text):
        check_subdomain(text.lower().removeprefix("*."), "address or domain name")
        if text.rpartition(".")[2].isdigit():
            raise ValueError(f"{text!r} is neither an address nor a domain name.")
    return text


def check_excluded(entry: str) -> str:
    _bounds(entry.strip())
    return entry.strip()


def check_excluded_count(entries: Sequence[str]) -> Sequence[str]:
    count = sum(int(last) - int(first) + 1 for first, last in map(_bounds, entries))
    if count > MOST_EXCLUDED_ADDRESSES:
        raise ValueError(
            f"covers {count:,} addresses, and each is written out; the limit is {MOST_EXCLUDED_ADDRESSES:,}. "
            "List only the addresses that nodes may hold."
        )
    return entries


def excluded_addresses(entries: Sequence[str]) -> Iterator[str]:
    """Every address of checked entries, in order. A lone one stays as written."""
    for entry in entries:
        if is_address(entry):
            yield entry
        else:
            first, last = _bounds(entry)
            yield from (str(first + offset) for offset in range(int(last) - int(first) + 1))


def _network(text: str) -> IPv4Network | IPv6Network:
    # Python would also take a lone address or a netmask, which Go does not.
    found = re.fullmatch(r"(.+)/([0-9]{1,3})", text)
    if not found or not is_address(found[1]) or int(found[2]) > ip_address(found[1]).max_prefixlen:
        raise ValueError(f"{text[:60]!r} is not a CIDR. Write one such as 10.0.0.0/24.")
    return ip_network(text, strict=False)


def _bounds(entry: str) -> tuple[_Address, _Address]:
    if "/" in entry:
        network = _network(entry)
        return network.network_address, network.broadcast_address
    ends = [end.strip() for end in entry.split("-", maxsplit=1)]
    if not all(map(is_address, ends)):
        raise ValueError(f"{entry[:100]!r} is not an address, a CIDR or a range such as 10.0.0.1-10.0.0.9.")
    first, last = ip_address(ends[0]), ip_address(ends[-1])
    if first.version != last.version:
        raise ValueError(f"the range {entry!r} mixes IPv4 and IPv6.")
    if int(first) > int(last):
        raise ValueError(f"the range {entry!r} descends. Write {last}-{first}.")
    return first, last
