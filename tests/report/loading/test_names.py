from aminoaseed.report.loading.names import shorten_absolute_paths, shorten_paths


def test_shorten_paths_keeps_distinguishing_components():
    assert list(shorten_paths(["/a/x/run", "/a/y/run", "/a/z"]).values()) == ["x/run", "y/run", "z"]


def test_shorten_absolute_paths_leaves_other_values():
    values = ["/home/me/a", ["label=/home/me/b"], "mif:/home/me/c.pt", r"C:\Users\me\d", "a/b", 3]
    assert shorten_absolute_paths(values) == ["a", ["b"], "c.pt", "d", "a/b", 3]
