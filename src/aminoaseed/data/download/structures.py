"""Download single PDB entries and AlphaFold DB models."""

import gzip
import multiprocessing
import re
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import cast

import requests
from biotite.database import RequestError, rcsb

from aminoaseed.data.download.transfer import TIMEOUT_SECONDS, DownloadError, ServiceUnavailableError
from aminoaseed.structures.pdb_ids import parse_pdb_id

PDB_ENTRY_TIMEOUT_SECONDS = 300
_ALPHAFOLD_API_URL = "https://alphafold.ebi.ac.uk/api/prediction"
# A UniProt accession, with an optional isoform number.
_ACCESSION = r"(?:[OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z\d]{2}\d){1,2})(?:-\d+)?"
_ALPHAFOLD_ID_PATTERN = re.compile(
    rf"(?:(?:AF-)?(?P<accession>{_ACCESSION})(?:-(?P<fragment>F\d+))?|(?P<numeric_id>AF-\d{{16}}))(?:-MODEL_V\d+)?",
    re.ASCII,
)


class RemoteStructure(ABC):
    """Identify a structure that a public database serves."""

    @property
    @abstractmethod
    def file_name(self) -> str:
        """Return the name of the output file."""

    @abstractmethod
    def fetch_content(self) -> bytes:
        """Request the file once and return its validated content. Call this through `call_with_retries`."""


@dataclass(frozen=True)
class PdbEntry(RemoteStructure):
    """Identify a PDB entry by its lowercase `entry_id`."""

    entry_id: str

    @property
    def file_name(self) -> str:
        return f"{self.entry_id}.cif.gz"

    def fetch_content(self) -> bytes:
        # biotite sets no timeout, so it runs in a daemon thread that can be abandoned.
        with ThreadPool(1) as pool:
            result = pool.apply_async(lambda: rcsb.fetch(self.entry_id, "cif", gzip=True).read())
            try:
                content = cast(bytes, result.get(PDB_ENTRY_TIMEOUT_SECONDS))
            except multiprocessing.TimeoutError:
                raise ServiceUnavailableError(f"RCSB did not respond in {PDB_ENTRY_TIMEOUT_SECONDS} s") from None
            except RequestError as error:
                # biotite reports every HTTP error, including 429 and 503, as an invalid id.
                if isinstance(error.__context__, requests.HTTPError):
                    raise error.__context__ from None
                raise DownloadError(f"RCSB has no entry {self.entry_id}") from error
        try:
            _validate_mmcif(gzip.decompress(content))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ServiceUnavailableError("the response is not a complete gzip file") from error
        return content


@dataclass(frozen=True)
class AlphaFoldModel(RemoteStructure):
    """Identify an AlphaFold DB model.

    Attributes:
        model_id: Such as `AF-P69905-F1`.
        query: The key of the prediction API: a UniProt accession, or a numeric `model_id`.
    """

    model_id: str
    query: str

    @property
    def file_name(self) -> str:
        return f"{self.model_id}.cif"

    def fetch_content(self) -> bytes:
        # biotite.database.afdb takes the first prediction of an accession, which may be that of another isoform.
        response = requests.get(f"{_ALPHAFOLD_API_URL}/{self.query}", timeout=TIMEOUT_SECONDS)
        if response.status_code == requests.codes.not_found:
            raise DownloadError(f"AlphaFold DB has no model for {self.query}")
        response.raise_for_status()
        try:
            urls = {item.get("modelEntityId") or item["entryId"]: item["cifUrl"] for item in response.json()}
        except (AttributeError, KeyError, TypeError) as error:
            raise DownloadError(f"{response.url} returned JSON that is not a list of predictions") from error
        if self.model_id not in urls:
            alternatives = f"; it has {', '.join(urls)}" if urls else ""
            raise DownloadError(f"AlphaFold DB has no model {self.model_id}{alternatives}")
        response = requests.get(urls[self.model_id], timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        _validate_mmcif(response.content)
        return response.content


def parse_structure_id(text: str, allow_suffix: bool = False) -> RemoteStructure | None:
    """Return the structure that `text` identifies, or None if it is not an id.

    Args:
        text: A PDB id with an optional chain id, a UniProt accession, or an AlphaFold DB model id.
        allow_suffix: Whether to ignore any text after a PDB id, as in the domain name `1oaiA00`.
    """
    pdb_id = parse_pdb_id(text, allow_suffix)
    if pdb_id is not None:
        return PdbEntry(pdb_id.entry)
    match = _ALPHAFOLD_ID_PATTERN.fullmatch(text.upper())
    if match is None:
        return None
    if match["numeric_id"]:
        return AlphaFoldModel(match["numeric_id"], match["numeric_id"])
    return AlphaFoldModel(f"AF-{match['accession']}-{match['fragment'] or 'F1'}", match["accession"])


def _validate_mmcif(content: bytes) -> None:
    if b"\n_atom_site." not in content:
        raise ServiceUnavailableError("the response is not an mmCIF file with atoms")
