"""Export of a tokenizer as a Hugging Face repository: weights, a model card and a vocabulary."""

import filecmp
import json
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import load_tokenizer
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import write_atomically

SPECIAL_TOKENS = {
    "pad_token": "<pad>",
    "bos_token": "<bos>",
    "eos_token": "<eos>",
    "unk_token": "<unk>",
    "mask_token": "<mask>",
}
_MODEL_CARD = """\
---
library_name: aminoaseed
tags:
- protein-structure
- tokenizer
---

# {label}

This is a protein structure tokenizer for the Python package `aminoaseed`. It assigns discrete tokens to each residue
of a protein backbone.

| Property | Value |
|---|---|
{property_rows}

{decoding}

## Usage

Replace `OWNER/NAME` with the name of this repository. Both libraries also take the path of a local copy.

```python
import aminoaseed
from transformers import AutoTokenizer

tokenizer = aminoaseed.load_tokenizer("hf://OWNER/NAME", levels={levels})
encoding = tokenizer.encode(aminoaseed.read_chains("structure.cif"))[0]

vocabulary = AutoTokenizer.from_pretrained("OWNER/NAME")
token_ids = {token_ids}
input_ids = [vocabulary.bos_token_id, *token_ids, vocabulary.eos_token_id]
```

## Vocabulary

Code `c` of level `k`, both counted from 0, has the vocabulary id `k * {codebook_size} + c`, and its text is that id in
decimal. The special tokens {special_tokens} follow the codes.

## Files

`export/` holds the weights and the model's settings. `tokenizer.json` and `tokenizer_config.json` hold the vocabulary.
"""


def export_tokenizer(source: str | os.PathLike[str], output_directory: Path) -> None:
    """Write a directory that `load_tokenizer` and `transformers.AutoTokenizer` open. Nothing is uploaded.

    Args:
        source: A trained tokenizer, as `load_tokenizer` takes it.
        output_directory: The directory to write to. Files with other names in it are left unchanged.

    Raises:
        InputError: If the tokenizer has no trained weights, or if a file of the export exists with other content.
    """
    tokenizer = load_tokenizer(source, device="cpu")
    with TemporaryDirectory(prefix="aminoaseed-") as temporary_name:
        staging_directory = Path(temporary_name)
        # Both libraries name a file tokenizer.json, so the weights get a subdirectory, as in a run.
        tokenizer.write_weights(RunDirectory(staging_directory).export)
        code_count = (tokenizer.info.codebook_size or 0) * tokenizer.info.levels
        tokenizer_config = {"tokenizer_class": "PreTrainedTokenizerFast", **SPECIAL_TOKENS}
        texts = {
            "README.md": format_model_card(tokenizer),
            "tokenizer.json": json.dumps(build_vocabulary(code_count), indent=1),
            "tokenizer_config.json": json.dumps(tokenizer_config, indent=1),
        }
        for name, text in texts.items():
            (staging_directory / name).write_text(text, encoding="utf-8")
        _copy_new_files(staging_directory, output_directory)


def build_vocabulary(code_count: int) -> dict[str, Any]:
    """Return the content of a Hugging Face `tokenizer.json` for `code_count` codes and the special tokens."""
    special_ids = {token: code_count + index for index, token in enumerate(SPECIAL_TOKENS.values())}
    token_flags = {"special": True, "single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    bos, eos = SPECIAL_TOKENS["bos_token"], SPECIAL_TOKENS["eos_token"]
    start, end = ({"SpecialToken": {"id": token, "type_id": 0}} for token in (bos, eos))
    first_chain, second_chain = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    return {
        "version": "1.0",
        "added_tokens": [{"id": index, "content": token, **token_flags} for token, index in special_ids.items()],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, first_chain, end],
            "pair": [start, first_chain, end, second_chain, end],
            "special_tokens": {
                token: {"id": token, "ids": [special_ids[token]], "tokens": [token]} for token in (bos, eos)
            },
        },
        "model": {
            "type": "WordLevel",
            "vocab": {str(index): index for index in range(code_count)} | special_ids,
            "unk_token": SPECIAL_TOKENS["unk_token"],
        },
    }


def format_model_card(tokenizer: Tokenizer) -> str:
    """Return the Markdown model card of `tokenizer`. It holds no path."""
    info = tokenizer.info
    properties: dict[str, object] = {
        "Tokenizer id": f"`{info.id}`",
        "Codes on each level": info.codebook_size,
        "Tokens for each residue": info.levels,
    }
    properties |= {f"Validation `{name}`": f"{value:.4g}" for name, value in info.validation.items()}
    decoding = "The tokens cannot be decoded to coordinates."
    if info.decodes:
        decoding = f"`tokenizer.decode` returns the backbone from the tokens. {tokenizer.describe_accuracy()}"
    elif tokenizer.codec:
        decoding += " `tokenizer.decode` returns the backbone from the separate `geometry` ids of each encoding."
    token_ids = "encoding.tokens.tolist()"
    if info.levels > 1:
        level_offsets = [level * (info.codebook_size or 0) for level in range(info.levels)]
        token_ids = f"(encoding.tokens + {level_offsets}).ravel().tolist()"
    return _MODEL_CARD.format(
        label=re.sub(r"[^\w.:=-]+", "-", info.label),
        property_rows="\n".join(f"| {name} | {value} |" for name, value in properties.items()),
        decoding=decoding,
        levels=info.levels,
        token_ids=token_ids,
        codebook_size=info.codebook_size,
        special_tokens=", ".join(f"`{token}`" for token in SPECIAL_TOKENS.values()),
    )


def _copy_new_files(source_directory: Path, output_directory: Path) -> None:
    source_paths = sorted(path for path in source_directory.rglob("*") if path.is_file())
    output_paths = {path: output_directory / path.relative_to(source_directory) for path in source_paths}
    for source_path, output_path in output_paths.items():
        if output_path.exists() and not filecmp.cmp(source_path, output_path, shallow=False):
            raise InputError(
                f"Cannot overwrite {output_path}: it exists with other content. Choose another directory, or remove it."
            )
    for source_path, output_path in output_paths.items():
        with write_atomically(output_path) as temporary_path:
            shutil.copyfile(source_path, temporary_path)
