"""Train a small autoregressive model on a tokenizer's ids, sample from it, and compare the samples with real chains.

Usage: python benchmarks/language_model.py STORE TOKENIZER [--steps N] [--samples N] [--device DEVICE]
"""

import argparse
import math
import time
from pathlib import Path

import biotite.structure
import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from torch.nn.utils.rnn import pad_sequence
from transformers import LlamaConfig, LlamaForCausalLM

import aminoaseed
from aminoaseed.data.store import TRAIN, VALIDATION, Store
from aminoaseed.structures.geometry import find_peptide_bonds

MIN_LENGTH = 50
MAX_LENGTH = 256
BATCH_SIZE = 128
CLASH_DISTANCE = 3.0
IGNORED_LABEL = -100


def select_chains(store, split):
    """Return the unbroken chains of MIN_LENGTH to MAX_LENGTH residues: bare `geometry` ids cannot hold a break."""
    indices = store.splits[split]
    lengths = store.get_lengths(split)
    chains = (
        store[index] for index, length in zip(indices, lengths, strict=True) if MIN_LENGTH <= length <= MAX_LENGTH
    )
    return [chain for chain in chains if find_peptide_bonds(torch.tensor(chain.coords[:, :3]))[:-1].all()]


def encode_rows(tokenizer, chains):
    """Return one padded row of labels for each chain: a start token that states its length, then its ids."""
    codebook_size = len(tokenizer.codebook)
    rows = []
    for encoding in tokenizer.encode(chains):
        start_token = codebook_size + len(encoding) // 8
        rows.append(torch.tensor([start_token, *encoding.tokens.tolist()]))
    return pad_sequence(rows, batch_first=True, padding_value=IGNORED_LABEL)


def compute_loss(model, rows):
    with torch.autocast(rows.device.type, torch.bfloat16, enabled=rows.is_cuda):
        return model(input_ids=rows.clamp(min=0), labels=rows, use_cache=False).loss


def train_model(rows, codebook_size, step_count):
    config = LlamaConfig(
        vocab_size=codebook_size + MAX_LENGTH // 8 + 1,
        hidden_size=256,
        intermediate_size=768,
        num_hidden_layers=4,
        num_attention_heads=4,
        attention_dropout=0.1,
        eos_token_id=None,
    )
    model = LlamaForCausalLM(config).to(rows.device)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, betas=(0.9, 0.95), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, step_count, pct_start=0.1, cycle_momentum=False)
    for _ in range(step_count):
        batch = rows[torch.randint(len(rows), (BATCH_SIZE,), device=rows.device)]
        compute_loss(model, batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model.eval()


def sample_chains(model, tokenizer, rows, temperature):
    """Sample one chain for each of `rows`, with that row's length, and decode it from the ids alone."""
    start_tokens = list(range(len(tokenizer.codebook), model.config.vocab_size))
    samples = model.generate(
        rows[:, :1],
        attention_mask=torch.ones_like(rows[:, :1]),
        do_sample=True,
        temperature=temperature,
        top_k=0,
        max_new_tokens=rows.shape[1] - 1,
        suppress_tokens=start_tokens,
    )
    lengths = (rows[:, 1:] != IGNORED_LABEL).sum(1).tolist()
    encodings = [aminoaseed.Encoding(tokens=ids[1 : 1 + length]) for ids, length in zip(samples, lengths, strict=True)]
    return tokenizer.decode(encodings)


def measure_chain(chain):
    """Return CA clashes per 100 residues, the helix and strand percentages, and the radius of gyration in Å."""
    ca = chain.coords[:, 1]
    clash_count = np.triu(squareform(pdist(ca)) < CLASH_DISTANCE, 3).sum()
    atoms = biotite.structure.AtomArray(len(chain))
    atoms.coord = ca
    atoms.res_id = np.arange(len(chain))
    atoms.res_name[:] = "ALA"
    atoms.atom_name[:] = "CA"
    elements = biotite.structure.annotate_sse(atoms)
    gyration_radius = math.sqrt(ca.var(0).sum())
    return (
        100 * clash_count / len(chain),
        100 * np.mean(elements == "a"),
        100 * np.mean(elements == "b"),
        gyration_radius,
    )


def print_measurements(title, chains):
    clashes, helix, strand, radius = np.mean([measure_chain(chain) for chain in chains], axis=0)
    print(
        f"{title}: {clashes:.2f} clashes per 100 residues, {helix:.1f}% helix, {strand:.1f}% strand, Rg {radius:.1f} Å"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("tokenizer")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    store = Store(arguments.store)
    tokenizer = aminoaseed.load_tokenizer(arguments.tokenizer, device=arguments.device)
    training_rows = encode_rows(tokenizer, select_chains(store, TRAIN)).to(arguments.device)
    validation_chains = select_chains(store, VALIDATION)
    validation_rows = encode_rows(tokenizer, validation_chains).to(arguments.device)
    print(f"{len(training_rows):,} training and {len(validation_rows):,} held-out chains")

    start_time = time.perf_counter()
    model = train_model(training_rows, len(tokenizer.codebook), arguments.steps)
    print(f"{model.num_parameters():,} parameters, {arguments.steps} steps in {time.perf_counter() - start_time:.0f} s")
    with torch.no_grad():
        bits = compute_loss(model, validation_rows).item() / math.log(2)
    print(f"Held-out bits per residue: {bits:.2f} of {math.log2(len(tokenizer.codebook)):.0f}")
    print_measurements("Real chains", validation_chains[: arguments.samples])
    for temperature in (1.0, 0.7):
        samples = sample_chains(model, tokenizer, validation_rows[: arguments.samples], temperature)
        print_measurements(f"Samples at temperature {temperature}", samples)


if __name__ == "__main__":
    main()
