import pytest
from tokenizer_support import TINY_EXPORT, load_cached_tokenizer

from aminoaseed import load_tokenizer
from aminoaseed.tokenizers.registry import list_shipped_names


@pytest.mark.parametrize("source", [TINY_EXPORT, *list_shipped_names()])
def test_export_loads_with_the_same_id(command, tmp_path, source):
    assert command("export", source, "-o", tmp_path / "repository")[0] == 0
    expected_id = load_cached_tokenizer(source, geometry=False).info.id
    assert load_tokenizer(tmp_path / "repository").info.id == expected_id
    model_card = (tmp_path / "repository/README.md").read_text(encoding="utf-8")
    assert expected_id in model_card and str(TINY_EXPORT.parent) not in model_card


@pytest.mark.slow
@pytest.mark.parametrize(("source", "code_count"), [(TINY_EXPORT, 32), ("compact:levels=2", 4096)])
def test_transformers_loads_the_vocabulary(command, tmp_path, source, code_count):
    transformers = pytest.importorskip("transformers")
    assert command("export", source, "-o", tmp_path)[0] == 0
    vocabulary = transformers.AutoTokenizer.from_pretrained(tmp_path)
    pad, bos, eos, unknown, mask = range(code_count, code_count + 5)
    assert len(vocabulary) == code_count + 5
    batch = vocabulary([f"0 {code_count - 1} <mask> {code_count}", "7"], padding=True)
    assert batch["input_ids"] == [[bos, 0, code_count - 1, mask, unknown, eos], [bos, 7, eos, pad, pad, pad]]
    assert vocabulary.decode([bos, 3, 17, eos], skip_special_tokens=True) == "3 17"


def test_export_replaces_no_file_with_other_content(command, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    assert command("export", TINY_EXPORT, "-o", tmp_path)[0] == 0
    assert command("export", TINY_EXPORT, "-o", tmp_path)[0] == 0
    (tmp_path / "README.md").write_text("edited")
    status, output = command("export", TINY_EXPORT, "-o", tmp_path)
    assert status == 2 and "README.md" in output
    assert [(tmp_path / name).read_text() for name in ("notes.txt", "README.md")] == ["notes", "edited"]


def test_baseline_cannot_be_exported(command, tmp_path):
    status, output = command("export", "3di", "-o", tmp_path / "repository")
    assert status == 2 and "not a trained autoencoder" in output and not (tmp_path / "repository").exists()
