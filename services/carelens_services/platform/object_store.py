"""A client of an S3-compatible bucket."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from urllib.parse import parse_qs, unquote, urlsplit

lazy from obstore.exceptions import BaseError, GenericError
lazy from obstore.store import S3Store

from carelens_services.platform.errors import RetryLaterError, UnavailableError

_CONCURRENT_REQUEST_COUNT = 8
_DEFAULT_REGION = "us-east-1"


class ObjectStore:
    """`url` is `https://KEY_ID:SECRET@HOST/BUCKET[/PREFIX][?region=REGION]`.

    Methods raise RetryLaterError during an outage, and UnavailableError if the server
    refuses the request or lacks the object.
    """

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._bucket, _, self._prefix = self._url.path.strip("/").partition("/")
        try:
            has_address = self._url.hostname and self._url.port != 0
        except ValueError:  # The error message would quote part of the secret.
            has_address = False
        # Without credentials, the library would ask a cloud's metadata service.
        has_credentials = self._url.username and self._url.password
        is_http = self._url.scheme in ("http", "https")
        if not (is_http and has_address and has_credentials and self._bucket):
            raise ValueError(
                "must be like https://KEY_ID:SECRET@host/bucket?region=eu-west-2; "
                "percent-encode signs in the secret"
            )

    def put_objects(self, data_by_key: Mapping[str, bytes]) -> None:
        def put_object(key: str) -> None:
            self._client.put(key, data_by_key[key], use_multipart=False)

        with _convert_errors(), ThreadPoolExecutor(_CONCURRENT_REQUEST_COUNT) as pool:
            list(pool.map(put_object, data_by_key))

    def get_objects(self, keys: Sequence[str]) -> list[bytes]:
        def get_object(key: str) -> bytes:
            return bytes(self._client.get(key).bytes())

        with _convert_errors(), ThreadPoolExecutor(_CONCURRENT_REQUEST_COUNT) as pool:
            return list(pool.map(get_object, keys))

    def delete_objects(self, keys: Sequence[str]) -> None:
        """Delete the objects. A key that has no object is not an error."""
        with _convert_errors():
            self._client.delete(keys)

    def iter_keys(self) -> Iterator[str]:
        with _convert_errors():
            for batch in self._client.list():
                yield from (metadata["path"] for metadata in batch)

    @cached_property
    def _client(self) -> S3Store:
        url = self._url
        return S3Store(
            self._bucket,
            prefix=self._prefix or None,
            endpoint=f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
            region=parse_qs(url.query).get("region", [_DEFAULT_REGION])[0],
            access_key_id=unquote(url.username or ""),
            secret_access_key=unquote(url.password or ""),
            client_options={
                "allow_http": url.scheme == "http",
                "connect_timeout": timedelta(seconds=3),
                "timeout": timedelta(seconds=10),
            },
            # Jobs retry for longer, and meanwhile free their worker.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
        )


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, GenericError):
            raise RetryLaterError(
                f"The sample store is unavailable: {cause}"
            ) from error
        raise UnavailableError(
            f"The sample store refused a request: {cause}"
        ) from error
