"""The device client: spools each batch, then posts it until acknowledged."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import tenacity
from platformdirs import user_state_path

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.edge.spool import Spool, SpooledBatch
from carelens.formats.samples_csv import encode_samples_csv

_RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
_INVALID_BATCH_STATUSES = (400, 403, 413, 422)


class UnreachableError(Exception):
    """The server was unavailable until the retry timeout.

    The batches remain spooled.
    """


@dataclass(frozen=True)
class BatchResult:
    """The result of posting one batch.

    If `refusal` is set, `path` is its `.refused` file.
    """

    path: Path
    accepted: int = 0
    rejected: int = 0
    causes: list[str] = field(default_factory=list)
    refusal: str | None = None

    @property
    def complaints(self) -> list[str]:
        """Messages for the sender about a refused batch or rejected samples."""
        if self.refusal:
            return [f"refused, and kept as {self.path}: {self.refusal}"]
        return [f"some samples were rejected: {reason}" for reason in self.causes]


class DeviceClient:
    def __init__(self, url: str, key: str, spool_folder: Path | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("must start with http:// or https://", field="url")
        if not (key.isascii() and key.isprintable() and key.strip()):
            raise InputError("is not a device key", field="key")
        self.device_hash = hashlib.sha256(f"{url} {key}".encode()).hexdigest()[:16]
        self.spool = Spool(
            spool_folder or user_state_path("carelens") / "spool" / self.device_hash
        )
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1/ingest",
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx.Timeout(120, connect=10),
        )

    def add(
        self,
        stream: Stream,
        samples: Samples,
        query: Mapping[str, str] | None = None,
        *,
        local_times: bool = False,
    ) -> Path:
        """Write `samples` durably to the spool and return the batch's path.

        Empty `samples` are a heartbeat. Raises SpoolFullError if the disk is nearly
        full.
        """
        body = encode_samples_csv(samples, local_times=local_times)
        return self.spool.add(stream, body, query or {})

    def deliver(self, *, retry_timeout_s: float) -> Iterator[BatchResult]:
        """Post all spooled batches, retrying each for up to `retry_timeout_s`.

        Raises UnreachableError after that time, and InputError for an invalid key or
        URL. In both cases the unsent batches remain in the spool.
        """
        for path in self.spool.list_pending():
            try:
                batch = self.spool.read(path)
            except FileNotFoundError:
                continue  # Another process with this key has delivered it.
            if batch is None:
                yield BatchResult(
                    self.spool.mark_refused(path), refusal="the file is damaged"
                )
                continue
            response = self._post_batch(batch, retry_timeout_s)
            if response.status_code in _INVALID_BATCH_STATUSES and _is_problem_response(
                response
            ):
                refused_path = self.spool.mark_refused(path)
                yield BatchResult(refused_path, refusal=response.json()["detail"])
            elif response.status_code == httpx.codes.UNAUTHORIZED:
                raise InputError("is wrong or has been revoked", field="key")
            elif delivery := _parse_delivery(response, path):
                path.unlink(missing_ok=True)
                yield delivery
            else:
                message = (
                    f"is not a Carelens server (HTTP status {response.status_code})"
                )
                raise InputError(message, field="url")

    def close(self) -> None:
        self._http.close()

    def _post_batch(
        self, batch: SpooledBatch, retry_timeout_s: float
    ) -> httpx.Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx.TransportError)
            | tenacity.retry_if_result(
                lambda response: response.status_code in _RETRYABLE_STATUSES
            ),
            wait=tenacity.wait_random_exponential(multiplier=0.5, max=30),
            stop=tenacity.stop_before_delay(retry_timeout_s),
        )
        try:
            return retrying(
                self._http.post,
                f"/{batch.stream}" + "/sensors" * batch.is_sensor_report,
                params=batch.query,
                content=batch.gzipped_body,
                headers={
                    "Content-Type": "application/json"
                    if batch.is_sensor_report
                    else "text/csv",
                    "Content-Encoding": "gzip",
                },
            )
        except tenacity.RetryError as error:
            last_attempt = error.last_attempt
            failure = (
                last_attempt.exception()
                or f"HTTP status {last_attempt.result().status_code}"
            )
            raise UnreachableError(
                f"the server cannot be reached ({failure})"
            ) from error


def _is_problem_response(response: httpx.Response) -> bool:
    return bool(response.headers.get("content-type") == "application/problem+json")


def _parse_delivery(response: httpx.Response, path: Path) -> BatchResult | None:
    """Parse an ingest `response`, or return None if it is not from Carelens.

    A captive portal also responds with status 200.
    """
    try:
        body = response.raise_for_status().json()
        return BatchResult(path, body["accepted"], body["rejected"], body["causes"])
    except httpx.HTTPStatusError, KeyError, TypeError, ValueError:
        return None
