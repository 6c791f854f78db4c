"""The retry policy of all requests, and resumable transfers of large files."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import gdown
import platformdirs
import requests
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import ExecutionError, InputError
from aminoaseed.utils.files import hash_json, lock_directory

TIMEOUT_SECONDS = 60
RETRY_COUNT = 4
FIRST_RETRY_DELAY_SECONDS = 1.0
MAX_RETRY_DELAY_SECONDS = 120
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_BYTES_PER_MEGABYTE = 1_000_000
logger = logging.getLogger(__name__)


class DownloadError(ExecutionError):
    """Report a download that failed."""


class ServiceUnavailableError(DownloadError):
    """Report a transient failure: a network error, an overloaded service or a corrupt response.

    Args:
        message: The cause.
        retry_after_seconds: The delay that the service requested.
    """

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def call_with_retries[Result](send_request: Callable[[], Result], cancelled: threading.Event | None = None) -> Result:
    """Return `send_request()`, retrying transient failures with exponential backoff and honoring `Retry-After`.

    Args:
        send_request: Makes one attempt.
        cancelled: Once it is set, no further attempt starts.

    Raises:
        ServiceUnavailableError: `RETRY_COUNT` retries failed, or the service requested too long a delay.
        DownloadError: The failure is permanent, such as HTTP status 404.
    """
    cancelled = cancelled or threading.Event()

    def attempt_request() -> Result:
        if cancelled.is_set():
            raise DownloadError("the download was cancelled")
        try:
            return send_request()
        except requests.RequestException as error:
            raise _convert_request_error(error) from error

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_retryable),
        stop=tenacity.stop_after_attempt(RETRY_COUNT + 1),
        wait=_compute_retry_delay,
        sleep=tenacity.sleep_using_event(cancelled),
        before_sleep=_log_retry,
        reraise=True,
    )
    return retrying(attempt_request)


def _convert_request_error(error: requests.RequestException) -> DownloadError:
    if not isinstance(error, requests.HTTPError) or error.response is None:
        url = str(error.request.url) if error.request else "the service"
        return ServiceUnavailableError(f"no valid response from {url} ({type(error).__name__})")
    response = error.response
    message = f"{response.url} returned HTTP {response.status_code} {response.reason}"
    if response.status_code not in _TRANSIENT_STATUSES:
        return DownloadError(message)
    try:
        retry_after_seconds = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        retry_after_seconds = 0
    if retry_after_seconds:
        message += f" and asked to wait {retry_after_seconds:.0f} s"
    return ServiceUnavailableError(message, retry_after_seconds)


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, ServiceUnavailableError) and error.retry_after_seconds <= MAX_RETRY_DELAY_SECONDS


def _get_last_error(state: tenacity.RetryCallState) -> ServiceUnavailableError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ServiceUnavailableError)
    return error


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    backoff_seconds = FIRST_RETRY_DELAY_SECONDS * 2.0 ** (state.attempt_number - 1)
    return max(backoff_seconds, _get_last_error(state).retry_after_seconds)


def _log_retry(state: tenacity.RetryCallState) -> None:
    logger.info("Retrying in %.0f s: %s", state.upcoming_sleep, _get_last_error(state))


@contextmanager
def fetch_large_file(url: str, description: str) -> Iterator[Path]:
    """Download `url`, which may be a Google Drive link, to the cache directory and yield the temporary file.

    An interrupted transfer stays in the cache, and the next call resumes it. The file is removed after the block,
    unless the block is interrupted or cannot write its output.

    Args:
        url: The address of the file.
        description: The label of the progress display.

    Raises:
        DownloadError: The transfer failed, or the block raised `InputError` because the file is invalid.
    """
    directory = platformdirs.user_cache_path("aminoaseed") / "downloads" / hash_json(url)
    path = directory / "content"
    with lock_directory(directory):
        try:
            call_with_retries(lambda: _transfer_file(url, path, description))
        except gdown.FileURLRetrievalError as error:
            raise DownloadError(" ".join(str(error).split())) from error
        except gdown.DownloadError as error:
            raise DownloadError(
                f"{error} Run the command again to resume, or delete {directory} to restart."
            ) from error
        try:
            yield path
        except InputError as error:
            path.unlink()
            raise DownloadError(f"{url} returned an invalid file: {str(error).removeprefix(f'{path}: ')}") from error
        path.unlink()


def _transfer_file(url: str, path: Path, description: str) -> None:
    with ExitStack() as stack:
        advance: Callable[[int], None] | None = None
        reported_megabytes = 0

        def update_progress(byte_count: int, total_byte_count: int | None) -> None:
            nonlocal advance, reported_megabytes
            if advance is None:
                total_megabytes = total_byte_count // _BYTES_PER_MEGABYTE if total_byte_count else None
                advance = stack.enter_context(report_progress(f"{description}, MB", total_megabytes))
            advance(byte_count // _BYTES_PER_MEGABYTE - reported_megabytes)
            reported_megabytes = byte_count // _BYTES_PER_MEGABYTE

        # gdown retries a broken connection itself, from the last byte. Without cookies it uses no Google account.
        gdown.download(
            url,
            str(path),
            quiet=True,
            use_cookies=False,
            resume=True,
            progress=update_progress,
            timeout=TIMEOUT_SECONDS,
            retries=RETRY_COUNT,
        )


def find_drive_file_url(folder_id: str, file_name: str) -> str:
    """Return the URL of the file called `file_name`, at any depth, in the public Google Drive folder `folder_id`."""

    def list_files() -> list[Any]:
        return gdown.download_folder(
            id=folder_id, quiet=True, use_cookies=False, skip_download=True, timeout=TIMEOUT_SECONDS
        )

    try:
        files = call_with_retries(list_files)
    except gdown.DownloadError as error:
        raise DownloadError(str(error)) from error
    for file in files:
        if Path(file.path).name == file_name:
            return format_drive_url(file.id)
    raise DownloadError(f"the Google Drive folder {folder_id} has no file {file_name}")


def format_drive_url(file_id: str) -> str:
    """Return the download URL of the Google Drive file `file_id`."""
    return f"https://drive.google.com/uc?id={file_id}"
