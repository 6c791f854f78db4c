"""Time the steps from structure files to tokens beside their peers, and their growth with the input size.

    python benchmarks/pipeline_speed.py PDB_DIRECTORY [--sections reading 3di commands growth] [--files N]

The directory holds full-atom PDB files, each of which is copied as uncompressed PDB and mmCIF. The section `3di`
needs `biopython` and `mini3di`, and `commands` needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gemmi
import numpy as np
from biotite import InvalidFileError
from biotite.structure import filter_amino_acids
from biotite.structure.io import pdb, pdbx

import aminoaseed
from aminoaseed.report.terminal import print_table
from aminoaseed.structures.io.inputs import find_structure_files

type Row = tuple[str, str, str]
type FilesByFormat = dict[str, list[Path]]


def measure_seconds(*functions: Callable[[], object], repeat_count: int = 3) -> list[float]:
    """Return the shortest CPU time of each function. The functions alternate, so that drift affects all equally."""
    durations = np.empty((repeat_count, len(functions)))
    for repeat, index in np.ndindex(durations.shape):
        start = time.process_time()
        functions[index]()
        durations[repeat, index] = time.process_time() - start
    return list(durations.min(axis=0))


def measure_process(*arguments: object, core_count: int = 2) -> tuple[float, float]:
    """Return the wall-clock seconds and the peak resident GiB of Python with `arguments`."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:core_count]))
    argv = ["taskset", "-c", cores, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    child = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, argv)
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def read_with_biotite(path: Path) -> Any:
    """Return the backbone atoms of the first model, by biotite's plain read and filter."""
    if path.suffix == ".pdb":
        atoms = pdb.PDBFile.read(path).get_structure(1)
    else:
        atoms = pdbx.get_structure(pdbx.CIFFile.read(path), 1)
    return atoms[filter_amino_acids(atoms) & np.isin(atoms.atom_name, ["N", "CA", "C", "O"])]


def compare_on_files(label: str, function: Callable, peer_function: Callable, files: list[Path]) -> Row:
    """Return a row with the speed of `function` relative to `peer_function`, each called on all `files`."""

    def call_on_files(function: Callable) -> None:
        for path in files:
            function(path)

    seconds, peer_seconds = measure_seconds(partial(call_on_files, function), partial(call_on_files, peer_function))
    milliseconds, peer_milliseconds = (1e3 * value / len(files) for value in (seconds, peer_seconds))
    return label, f"{peer_seconds / seconds:.2f}x", f"{milliseconds:.2f} ms against {peer_milliseconds:.2f} ms a file"


def measure_reading(files_by_format: FilesByFormat, directory: Path) -> Iterator[Row]:
    """Compare `read_chains` with biotite."""
    for name, files in files_by_format.items():
        yield compare_on_files(f"{name} to Chain, against biotite", aminoaseed.read_chains, read_with_biotite, files)


def measure_3di(files_by_format: FilesByFormat, directory: Path) -> Iterator[Row]:
    """Compare reading and 3Di encoding with Biopython and mini3di, on the files that those can process."""
    import mini3di
    from Bio.PDB import MMCIFParser, PDBParser
    from Bio.PDB.PDBExceptions import PDBConstructionException

    tokenizer, peer_encoder = aminoaseed.load_tokenizer("3di"), mini3di.Encoder()

    def encode(path: Path) -> object:
        return tokenizer.encode(aminoaseed.read_chains(path))

    def encode_with_peer(path: Path) -> object:
        parser = PDBParser(QUIET=True) if path.suffix == ".pdb" else MMCIFParser(QUIET=True)
        return list(map(peer_encoder.encode_chain, parser.get_structure("", path)[0]))

    def is_supported(path: Path) -> bool:
        try:
            encode_with_peer(path)
        except PDBConstructionException, KeyError, ValueError, IndexError:
            return False
        return True

    for name, files in files_by_format.items():
        supported_files = list(filter(is_supported, files))
        yield compare_on_files(f"{name} to 3Di, against mini3di", encode, encode_with_peer, supported_files)


def measure_commands(files_by_format: FilesByFormat, directory: Path) -> Iterator[Row]:
    """Time `aminoaseed encode` and `--help` in new processes."""
    files = [path for paths in files_by_format.values() for path in paths]

    def measure_encode(inputs: list[Path], core_count: int = 2) -> tuple[float, float]:
        output_path = directory / "tokens.parquet"
        return measure_process("-m", "aminoaseed", "encode", *inputs, "-o", output_path, core_count=core_count)

    one_core_seconds, _ = measure_encode(files, core_count=1)
    seconds, peak_memory = measure_encode(files)
    tenth_seconds, tenth_peak_memory = measure_encode(files[::10])
    yield "Two cores against one", f"{one_core_seconds / seconds:.2f}x", f"{seconds:.0f} s for {len(files):,} files"
    yield "Ten times the files", f"{seconds / tenth_seconds:.1f}x", f"{tenth_peak_memory:.2f} to {peak_memory:.2f} GiB"
    first_seconds = min(measure_encode(files[:1])[0] for _ in range(2))
    torch_seconds = min(measure_process("-c", "import torch")[0] for _ in range(2))
    yield "First token, against import torch", f"{first_seconds / torch_seconds:.2f}x", f"{first_seconds:.1f} s"
    help_seconds = min(measure_process("-m", "aminoaseed", "--help")[0] for _ in range(3))
    yield "aminoaseed --help", f"{help_seconds:.2f} s", ""


def measure_growth(files_by_format: FilesByFormat, directory: Path) -> Iterator[Row]:
    """Compare the time for a chain of 30 copies of a structure with that for 3 copies."""
    tokenizer = aminoaseed.load_tokenizer()
    unit = aminoaseed.read_chains(files_by_format["PDB"][0])[0]

    def measure_steps(copy_count: int) -> list[float]:
        coords = np.concatenate([unit.coords + 50 * index for index in range(copy_count)])
        chain = aminoaseed.Chain(unit.sequence * copy_count, coords, check_geometry=False)
        path = directory / f"copies-{copy_count}.cif"
        aminoaseed.write_chains(chain, path)
        return measure_seconds(
            partial(aminoaseed.read_chains, path),
            partial(tokenizer.encode, [chain]),
            partial(tokenizer.decode, tokenizer.encode([chain])),
        )

    for step, short, long in zip(("read", "encode", "decode"), measure_steps(3), measure_steps(30), strict=True):
        yield f"Ten times the chain length, to {step}", f"{long / short:.1f}x", ""


SECTIONS = {"reading": measure_reading, "3di": measure_3di, "commands": measure_commands, "growth": measure_growth}


def copy_files(sources: list[Path], directory: Path) -> FilesByFormat:
    """Write each source to `directory` in both formats, except for those that biotite rejects."""
    files_by_format: FilesByFormat = {"PDB": [], "mmCIF": []}
    for index, source in enumerate(sources):
        structure = gemmi.read_pdb(str(source), max_line_length=78)
        structure.setup_entities()
        pdb_path, cif_path = directory / f"{index}.pdb", directory / f"{index}.cif"
        structure.write_pdb(str(pdb_path))
        structure.make_mmcif_document().write_file(str(cif_path))
        try:
            read_with_biotite(pdb_path)
            read_with_biotite(cif_path)
        except InvalidFileError, ValueError:
            continue
        files_by_format["PDB"].append(pdb_path)
        files_by_format["mmCIF"].append(cif_path)
    return files_by_format


def main() -> None:
    """Print one table for the requested sections."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--files", type=int, help="sample this many files at regular intervals (default: all)")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = find_structure_files([arguments.directory])
    if arguments.files:
        sources = sources[:: max(len(sources) // arguments.files, 1)][: arguments.files]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        files_by_format = copy_files(sources, directory)
        rows = [row for name in arguments.sections for row in SECTIONS[name](files_by_format, directory)]
    print_table(f"{len(files_by_format['PDB']):,} structures", ["Step", "Measured", "Details"], rows)


if __name__ == "__main__":
    main()
