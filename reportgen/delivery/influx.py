"""Pushes a run's points to InfluxDB 1 or 2. Pushing the same run again only overwrites its points."""

import base64
import gzip
import http.client
import json
import logging
import os
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from reportgen.delivery.line_protocol import points
from reportgen.delivery.network import quoted, tls_context, tries, untrusted
from reportgen.model.errors import ReportgenError
from reportgen.model.run import Run
from reportgen.model.settings import InfluxSettings

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "REPORTGEN_INFLUX_TOKEN"
BATCH_LINES = 5_000
_TEMPORARY = (429, 502, 503, 504)
_ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), "; redirects are not followed, so give the final influx.url"),
    **dict.fromkeys((401, 403), f"; check {TOKEN_VARIABLE}"),
    404: "; check influx.url, and that the database or bucket exists",
}


def target(settings: InfluxSettings) -> str:
    """The address that is written to. It holds no secret, so messages and events can name it."""
    url = _url(settings)
    if bool(settings.database) == bool(settings.bucket):
        raise ReportgenError("set either influx.database (InfluxDB 1) or influx.bucket and influx.org (2)")
    if settings.database:
        path, query = "/write", {"db": settings.database}
    else:
        path, query = "/api/v2/write", {"org": settings.org or "", "bucket": settings.bucket or ""}
    given = urlencode({key: value for key, value in query.items() if value})
    return url._replace(path=quote(url.path.rstrip("/"), safe="/%") + path, query=given).geturl()


def push(run: Run, settings: InfluxSettings) -> int:
    """Returns the number of points written, and raises unless that is all of them."""
    writer = _Writer(settings)
    lines = [line for _, table in points(run) for line in table]
    for start in range(0, len(lines), BATCH_LINES):
        log.info("Pushing point %s of %s to InfluxDB", f"{start + 1:,}", f"{len(lines):,}")
        try:
            writer.write(lines[start : start + BATCH_LINES])
        except ReportgenError as error:
            so_far = f" ({start:,} of {len(lines):,} points had been sent)" if start else ""
            raise ReportgenError(f"{error}{so_far}") from None
    if writer.partial_writes:
        raise ReportgenError(f"{writer.target} stored only some of the points: {writer.partial_writes[0]}")
    return len(lines)


def _url(settings: InfluxSettings) -> SplitResult:
    """No error repeats the URL, in case it holds a password."""
    with suppress(ValueError):
        url = urlsplit(settings.url or "")
        if "@" in url.geturl() or url.query:
            raise ReportgenError(f"influx.url takes no login or query; put the secret in {TOKEN_VARIABLE}")
        host = (url.hostname or "").encode("idna")
        if url.scheme in ("http", "https") and host and " " not in url.netloc and url.port != 0:
            return url._replace(fragment="")
    raise ReportgenError("influx.url must look like https://HOST:8086")


def _credentials(settings: InfluxSettings) -> tuple[str, ...]:
    """The Authorization header, then the other forms in which a server could repeat the secret."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token:
        return ()
    if settings.database and ":" in token:
        login = base64.b64encode(os.fsencode(token)).decode()
        return f"Basic {login}", login, token, token.partition(":")[2]
    if not (token.isascii() and token.isprintable()):
        raise ReportgenError(f"{TOKEN_VARIABLE} has characters that no token has")
    return f"Token {token}", token


class _Writer:
    """Uses http.client, which follows no redirect and no proxy, so that the token goes to one host only."""

    def __init__(self, settings: InfluxSettings) -> None:
        self.target = target(settings)
        self.partial_writes: list[str] = []
        self._settings, self._url = settings, urlsplit(self.target)
        self._secrets = _credentials(settings)
        self._tls = tls_context(settings.ca_file, "influx") if self._url.scheme == "https" else None

    def write(self, lines: Sequence[str]) -> None:
        status, said = self._post_patiently(gzip.compress("\n".join(lines).encode(), compresslevel=1))
        if status == 413 and len(lines) > 1:
            self.write(lines[: len(lines) // 2])
            self.write(lines[len(lines) // 2 :])
        elif status == 422 or (status == 400 and "partial write" in said):
            self.partial_writes.append(said)
        elif status != 204:
            raise ReportgenError(f"{self.target} answered {status} {said}".strip() + _ADVICE.get(status, ""))

    def _post_patiently(self, body: bytes) -> tuple[int, str]:
        for _ in tries(self._settings.retry_wait_s):
            try:
                status, said = self._post(body)
            except ssl.SSLCertVerificationError as error:
                raise untrusted(self._url.netloc, error, "influx") from None
            except (OSError, http.client.HTTPException) as error:
                status, said = 0, quoted(getattr(error, "strerror", None) or str(error), *self._secrets)
            if status and status not in _TEMPORARY:
                break
        if not status:
            raise ReportgenError(f"cannot talk to {self._url.netloc} ({said}); check influx.url")
        return status, said

    def _post(self, body: bytes) -> tuple[int, str]:
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
        if self._secrets:
            headers["Authorization"] = self._secrets[0]
        with closing(self._connect()) as connection:
            connection.request("POST", f"{self._url.path}?{self._url.query}", body, headers)
            response = connection.getresponse()
            said = response.read(1 << 20).decode(errors="replace")
        with suppress(ValueError, AttributeError):
            reply = json.loads(said)
            said = str(reply.get("error") or reply.get("message") or said)
        return response.status, quoted(said, *self._secrets)

    def _connect(self) -> http.client.HTTPConnection:
        host, timeout = self._url.netloc, self._settings.timeout_s
        if self._tls:
            return http.client.HTTPSConnection(host, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(host, timeout=timeout)
