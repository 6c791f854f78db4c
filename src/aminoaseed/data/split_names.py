"""The names of splits, and the `split` column of users' tables."""

from aminoaseed.data.store import TRAIN, VALIDATION
from aminoaseed.utils.tables import Table, normalize_name

_SPLIT_ALIASES = {"training": TRAIN, "val": VALIDATION, "valid": VALIDATION, "dev": VALIDATION}


def parse_split_column(table: Table) -> list[str]:
    """Return the normalized split of each row: `Training` gives `train`, and `Fold test` gives `fold_test`."""
    cells = table.columns["split"]
    splits = {}
    for cell in dict.fromkeys(cells):
        name = normalize_name(cell)
        splits[cell] = _SPLIT_ALIASES.get(name, name)
        if splits[cell] not in (TRAIN, VALIDATION) and "test" not in name:
            message = f"the split is {cell!r}; expected train, validation or a name that contains `test`"
            raise table.create_error(cells.index(cell), message)
    return [splits[cell] for cell in cells]
