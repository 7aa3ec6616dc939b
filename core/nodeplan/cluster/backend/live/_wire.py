"""Single attempts through the official client. Slow to import, so it is loaded in a thread."""

import ipaddress
import os
import ssl
import tempfile
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject, RESTResponse

from nodeplan.cluster.backend.errors import ConfigError, Unauthorized
from nodeplan.cluster.backend.live._entries import proxy_fault
from nodeplan.cluster.backend.live._request import NoAnswer, NoConnection, Request
from nodeplan.cluster.backend.live.connection import Cluster, Connection, Impersonation
from nodeplan.cluster.backend.live.settings import Settings
from nodeplan.text import printable


def proxy_for(cluster: Cluster) -> str:
    """The proxy's URL. Empty for a direct connection."""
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


class Wire:
    """A pool of connections that present one client certificate, or none. Making one blocks."""

    def __init__(self, connection: Connection, settings: Settings, certificate: bytes, key: bytes) -> None:
        cluster = connection.cluster
        self._server = cluster.server
        self._settings = settings
        self._encoding = "identity" if cluster.disable_compression else "gzip"
        self._impersonation = _impersonation_headers(connection.user.acting_as)
        self.round_trip = 0.0
        """The least that was seen, since a busy server or event loop only ever adds to it."""
        handshakes = aiohttp.TraceConfig()
        handshakes.on_connection_create_start.append(self._connecting)
        handshakes.on_connection_create_end.append(self._connected)
        configuration = Configuration(
            host=cluster.server,
            ca_cert_data=cluster.authority.decode("ascii", errors="ignore") or None,
            verify_ssl=not cluster.insecure,
            tls_server_name=cluster.tls_server_name or None,
            proxy=proxy_for(cluster) or None,
            # Callers bound their own concurrency, and a queue here would eat into each timeout.
            connection_pool_maxsize=0,
            client_session_kwargs={
                "headers": {"Accept": "application/json", "User-Agent": "nodeplan"},
                "middlewares": (self._impersonate, _refuse_redirects),
                # Otherwise every request looks up proxies and ~/.netrc, whose passwords are not for us.
                "trust_env": False,
                "trace_configs": [handshakes],
            },
        )
        # Python 3.13 refuses CAs without key identifiers, which older clusters have and kubectl accepts.
        configuration.disable_strict_ssl_verification = True
        try:
            self._client = RESTClientObject(configuration)
        except ssl.SSLError as error:
            raise ConfigError(f"certificate-authority is not a usable certificate: {error}") from error
        # As in kubectl, the authority may be an intermediate one.
        self._client.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if certificate:
            _present(self._client.ssl_context, certificate, key)

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Request, authorization: str, *, stream: bool) -> RESTResponse:
        """The reply, with its `data` read unless it is a stream that has started well."""
        settings = self._settings
        url = self._server + request.path + (f"?{urlencode(request.query)}" if request.query else "")
        headers = {
            "Content-Type": request.content_type,
            "Accept-Encoding": "identity" if stream else self._encoding,
        }
        if authorization:
            headers["Authorization"] = authorization
        whole = settings.request_timeout
        if request.fail_fast:
            whole = min(whole, settings.connect_timeout)
        timeout = aiohttp.ClientTimeout(
            total=None if stream else whole,
            connect=settings.connect_timeout,
            sock_read=settings.watch_silence if stream else None,
        )
        if request.on_data:
            request.on_data(b"")
        started = time.monotonic()
        with self._translated():
            reply: RESTResponse = await self._client.request(  # type: ignore[no-untyped-call]
                request.method, url, headers, request.body, _request_timeout=timeout
            )
            self._note_round_trip(time.monotonic() - started)
            if request.on_data and reply.status < 300:
                reply.data = await _read_in_pieces(reply.response, request.on_data)  # type: ignore[assignment]
            elif not stream or reply.status >= 300:
                await reply.read()  # type: ignore[no-untyped-call]
        return reply

    async def lines(self, reply: RESTResponse) -> AsyncGenerator[bytes, None]:
        unfinished = b""
        try:
            with self._translated():
                async for chunk in reply.response.content.iter_any():
                    *finished, unfinished = (unfinished + chunk).split(b"\n")
                    for line in filter(None, finished):
                        yield line
        finally:
            reply.response.close()
        if unfinished.strip():
            raise NoAnswer(f"The watch on {self._server} broke off inside an event.")

    async def _connecting(self, _session: object, trace: SimpleNamespace, _event: object) -> None:
        trace.started = time.monotonic()

    async def _connected(self, _session: object, trace: SimpleNamespace, _event: object) -> None:
        # One round trip for TCP and one for TLS. Plain HTTP leads to a local `kubectl proxy`.
        if self._server.startswith("https:"):
            self._note_round_trip((time.monotonic() - trace.started) / 2)

    def _note_round_trip(self, seconds: float) -> None:
        self.round_trip = min(self.round_trip or seconds, seconds)

    async def _impersonate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # These headers repeat, which the client's dict cannot; and the session's own would reach a proxy.
        request.headers.extend(self._impersonation)
        return await send(request)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        # aiohttp's own text for an error can hold the proxy's URL with its password.
        server = self._server
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise ConfigError(
                f"The certificate of {server} is not trusted: {str(cause).rstrip('.')}. "
                "Check certificate-authority and tls-server-name in the kubeconfig."
            ) from error
        except aiohttp.ClientHttpProxyError as error:
            kind = NoConnection if error.status >= 500 else ConfigError
            raise kind(printable(f"The proxy to {server} answered {error.status} {error.message}.")) from None
        except aiohttp.ClientConnectorError as error:
            route = " through its proxy" if self._client.proxy else ""
            raise NoConnection(f"Cannot connect to {server}{route}: {error.os_error}") from error
        except aiohttp.ConnectionTimeoutError as error:
            raise NoConnection(f"Cannot connect to {server}: timed out.") from error
        except TimeoutError as error:
            raise NoAnswer(f"{server} did not answer in time.") from error
        except aiohttp.InvalidURL:
            raise ConfigError(f"The address of {server} or of its proxy is not a valid URL.") from None
        except aiohttp.ClientResponseError as error:
            raise NoAnswer(printable(f"{server} did not answer in HTTP: {error.message}")) from None
        except (aiohttp.ClientError, OSError) as error:
            raise NoAnswer(printable(f"The connection to {server} broke: {error}")) from error


async def _read_in_pieces(response: aiohttp.ClientResponse, on_data: Callable[[bytes], None]) -> bytes:
    pieces = []
    async with response:
        async for piece in response.content.iter_any():
            on_data(piece)
            pieces.append(piece)
    return b"".join(pieces)


async def _refuse_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Following one would take the client certificate, and the write, to a place that nobody chose."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        place = printable(response.headers.get("Location", "another address").partition("?")[0])
        raise ConfigError(
            f"The server redirects to {place}, and nodeplan follows no redirect. "
            "Sign in there if it is a gateway, or correct `server` in the kubeconfig."
        )
    return response


def _impersonation_headers(acting_as: Impersonation) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", acting_as.user), ("Impersonate-Uid", acting_as.uid)]
    headers += [("Impersonate-Group", group) for group in acting_as.groups]
    for key, values in acting_as.extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise ConfigError("A name to impersonate (`as…` in the kubeconfig) holds a control character.")
    return [(name, value) for name, value in headers if value]


def _present(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # `ssl` reads keys only from files. This one is in a private folder, and only for a moment.
    try:
        with tempfile.TemporaryDirectory(prefix="nodeplan-") as folder:
            file = Path(folder, "client.pem")
            file.write_bytes(certificate + b"\n" + key)
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(file, password="")
    except OSError as error:
        raise Unauthorized(
            f"The client certificate cannot be used: {error}. Its key must match it and have no passphrase."
        ) from error
