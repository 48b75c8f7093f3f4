"""The conditional put that commits to S3, which the engine calls.

obstore signs the request and the standard library sends it. obstore's own client would hang in a
forked child, and would retry without telling whether an earlier attempt may have landed.
"""

import functools
import http.client
import ssl
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pilum.errors import InvalidInput

if TYPE_CHECKING:
    from obstore.store import S3Credential, S3Store

_NO_REPLY = 0


@dataclass(frozen=True)
class Target:
    endpoint: str
    virtual_hosted: bool
    region: str
    bucket: str
    access_key_id: str = field(repr=False)
    secret_access_key: str = field(repr=False)
    session_token: str = field(repr=False)


def put_if_absent(target: Target, key: str, body: bytes, timeout: float) -> int:
    """Sends one request and returns its HTTP status. If it raises, nothing was sent."""
    url = urlsplit(_signed_url(target, key))
    if url.scheme == "http":
        connection = http.client.HTTPConnection(url.netloc, timeout=timeout)
    else:
        connection = http.client.HTTPSConnection(url.netloc, timeout=timeout, context=_tls())
    resource = f"{url.path}?{url.query}" if target.access_key_id else url.path
    with closing(connection):
        connection.connect()
        try:
            connection.request("PUT", resource, body, {"If-None-Match": "*"})
            return connection.getresponse().status
        except Exception:  # whatever went wrong, the request may have arrived
            return _NO_REPLY


def _signed_url(target: Target, key: str) -> str:
    try:
        import obstore
    except ImportError:
        raise InvalidInput("writing to s3:// needs obstore: pip install 'pilum[cloud]'") from None
    return obstore.sign(_signer(target), "PUT", key, timedelta(minutes=15))


@functools.lru_cache(maxsize=8)
def _signer(target: Target) -> "S3Store":
    """All is spelt out, so that obstore neither reads AWS_* variables nor looks for credentials."""
    from obstore.store import S3Store

    def credential() -> "S3Credential":
        return {
            "access_key_id": target.access_key_id,
            "secret_access_key": target.secret_access_key,
            "token": target.session_token or None,
            "expires_at": None,
        }

    config: dict[str, Any] = {
        "region": target.region,
        "virtual_hosted_style_request": target.virtual_hosted,
    }
    if target.endpoint:
        config["aws_endpoint_url_s3"] = target.endpoint
    return S3Store(target.bucket, credential_provider=credential, **config)


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
