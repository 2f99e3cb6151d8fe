"""What talking to a mail server and to InfluxDB have in common."""

import ssl
import time
from collections.abc import Iterator
from pathlib import Path

from reportgen.model.errors import ReportgenError
from reportgen.model.privacy import HIDDEN

_RETRIES = 3
_QUOTED_CHARS = 300


def tries(first_wait_s: float) -> Iterator[None]:
    """One turn at once, and a few more after waits that double."""
    yield
    for retry in range(_RETRIES):
        time.sleep(first_wait_s * 2**retry)
        yield


def tls_context(ca_file: str | None, section: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=Path(ca_file).expanduser() if ca_file else None)
    except OSError as error:
        raise ReportgenError(f"cannot use {ca_file} as {section}.ca_file: {error.strerror}") from None


def untrusted(server: str, error: ssl.SSLCertVerificationError, section: str) -> ReportgenError:
    return ReportgenError(
        f"the certificate of {server} cannot be verified ({error.verify_message}); "
        f"check the host's name, or give your own CA as {section}.ca_file"
    )


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def quoted(said: str | bytes, *secrets: str) -> str:
    """A server's words, made fit for an error message. Some servers repeat what they were sent."""
    text = said if isinstance(said, str) else said.decode(errors="replace")
    for secret in filter(None, secrets):
        text = text.replace(secret, HIDDEN)
    return one_line(text)[:_QUOTED_CHARS]
