"""Assign the paper's remote-homology splits to a task table, using CATH."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

EXAMPLE = "aminoaseed split labels.csv --cath cath-domain-list.txt -o suite/tasks/sites.csv"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("task", type=Path, metavar="TASK.csv", help="a table whose structures are named by PDB id")
    parser.add_argument(
        "--cath", required=True, type=Path, metavar="FILE", help="cath-domain-list.txt or cath-b-newest-all.gz"
    )
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT.csv", help="the new table")
    parser.add_argument("--seed", type=int, default=42, help="the seed of the random draws (default: 42)")


def run(arguments: Namespace) -> int:
    """Write the new table, and print the number of chains in each split."""
    from aminoaseed.data.tasks.homology import write_homology_split

    chain_counts = write_homology_split(arguments.task, arguments.cath, arguments.output, abs(arguments.seed))
    for split, chain_count in chain_counts.most_common():
        print(f"{chain_count:>7,} chains {split}")
    print(f"Wrote {arguments.output}.")
    return 0
