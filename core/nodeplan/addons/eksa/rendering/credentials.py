"""The secret keys of the values map. They are masked before rendering, so no object can leak one."""

import base64
import re
from collections.abc import Mapping

from nodeplan.errors import NodeplanError
from nodeplan.inventory.formats.eksa.cluster import ClusterSpec

_MASK = "********"

_PRISM = {"nutanixPCUsername": "EKSA_NUTANIX_USERNAME", "nutanixPCPassword": "EKSA_NUTANIX_PASSWORD"}
_MIRROR = {"registryUsername": "REGISTRY_USERNAME", "registryPassword": "REGISTRY_PASSWORD"}
_URL_CREDENTIALS = re.compile(r"\A((?:\w+://)?).*@", re.DOTALL)


class MissingCredentials(NodeplanError):
    title = "Missing credentials"


def require_credentials(spec: ClusterSpec, environment: Mapping[str, str], *, for_prism: bool) -> None:
    """A mirror may have an empty name or password; Prism Central may not."""
    needs = {
        "--show-secrets needs the Prism Central credentials": [
            name for name in _PRISM.values() if for_prism and not environment.get(name)
        ],
        "spec.registryMirrorConfiguration.authenticate is true": [
            name for name in _mirror_variables(spec).values() if name not in environment
        ],
    }
    if lines := [
        f"{why}: set {' and '.join(names)} in the environment." for why, names in needs.items() if names
    ]:
        raise MissingCredentials("\n".join(lines))


def secret_values(spec: ClusterSpec, environment: Mapping[str, str], *, reveal: bool) -> dict[str, str]:
    variables = _PRISM | _mirror_variables(spec)
    urls = {"httpProxy": spec.proxy.http_proxy, "httpsProxy": spec.proxy.https_proxy} if spec.proxy else {}
    if not reveal:
        masked_urls = {key: _URL_CREDENTIALS.sub(rf"\g<1>{_MASK}@", url) for key, url in urls.items()}
        return dict.fromkeys(variables, _MASK) | masked_urls
    require_credentials(spec, environment, for_prism=True)
    return {key: _text(name, environment[name]) for key, name in variables.items()} | urls


def encoded(*secrets: str) -> str:
    """Joined by colons, in base64. A mask stays readable, so that nobody takes it for a leak."""
    # By identity, since a real password may look like the mask.
    if all(secret is _MASK for secret in secrets):
        return _MASK
    return base64.b64encode(":".join(secrets).encode()).decode()


def _mirror_variables(spec: ClusterSpec) -> dict[str, str]:
    return _MIRROR if spec.mirror and spec.mirror.authenticate else {}


def _text(name: str, secret: str) -> str:
    try:
        secret.encode()
    except UnicodeEncodeError:
        raise MissingCredentials(f"{name} is not UTF-8 text. Set it again from a UTF-8 terminal.") from None
    return secret
