import numpy as np
from support import list_sample_files

from aminoaseed.data.tasks.example_suite import write_example_suite
from aminoaseed.data.tasks.suite import read_directory_suite


def test_computed_labels_agree_with_the_coordinates(tmp_path):
    write_example_suite(tmp_path, list_sample_files()[1:4], ["buried", "secondary_structure"])
    tasks = {name: read_task() for name, read_task in read_directory_suite(tmp_path).tasks.items()}
    assert [task.task_type for task in tasks.values()] == ["binary", "residue_classes"]
    assert tasks["secondary_structure"].classes == ["coil", "helix", "strand"]

    ca = tasks["buried"][0].coords[:, 1]
    radii = np.linalg.norm(ca - ca.mean(axis=0), axis=1)
    is_buried = tasks["buried"].examples[0].labels == 1
    assert radii[is_buried].mean() < radii[~is_buried].mean() - 4

    spans = np.linalg.norm(ca[3:] - ca[:-3], axis=1)
    classes = tasks["secondary_structure"].examples[0].labels[1:-2]
    assert np.median(spans[classes == 1]) < 6 < 9 < np.median(spans[classes == 2])
