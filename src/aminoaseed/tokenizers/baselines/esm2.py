"""The protein language model ESM-2 (Lin et al., 2023), a baseline that reads only the sequence."""

import math

import torch
from torch import Tensor

from aminoaseed.models.checkpoints.export import hash_weights
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import LoadOptions, Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError, wrap_errors

MAX_WINDOW_LENGTH = 1022
"""The longest sequence that ESM-2 was trained on. A longer chain is split into windows of equal length."""


class Esm2Tokenizer(Tokenizer):
    """Return the last hidden state for each residue. `options.weights_path` is a `transformers` model directory."""

    def __init__(self, options: LoadOptions) -> None:
        try:
            import transformers
        except ModuleNotFoundError as error:
            raise InputError("esm2 needs the transformers package: pip install 'aminoaseed[esm2]'") from error
        directory = options.weights_path
        with wrap_errors(directory, "it is not an ESM-2 model with safetensors weights", OSError, ValueError):
            if transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False).model_type != "esm":
                raise InputError("it is not an ESM-2 model")
            # This class has every tensor of the published files, so loading reports no unused weights.
            language_model = transformers.EsmForMaskedLM.from_pretrained(
                directory, use_safetensors=True, dtype=torch.float32
            )
            self._vocabulary = transformers.EsmTokenizer.from_pretrained(directory)
        self.info = TokenizerInfo(
            name=options.name, label=options.label, id=hash_weights(language_model.esm.state_dict())
        )
        self._device = resolve_device(options.device)
        self._encoder = language_model.esm.eval().to(self._device)

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        return [self.create_encoding(chain, vectors=self._embed_sequence(chain.sequence)) for chain in chains]

    def _embed_sequence(self, sequence: str) -> Tensor:
        residue_ids = torch.tensor(self._vocabulary.convert_tokens_to_ids(list(sequence)), device=self._device)
        start_id = residue_ids.new_tensor([self._vocabulary.cls_token_id])
        end_id = residue_ids.new_tensor([self._vocabulary.eos_token_id])
        window_states = []
        for window in residue_ids.tensor_split(math.ceil(len(sequence) / MAX_WINDOW_LENGTH)):
            input_ids = torch.cat([start_id, window, end_id])[None]
            with torch.no_grad():
                output = self._encoder(input_ids, attention_mask=torch.ones_like(input_ids))
            window_states.append(output.last_hidden_state[0, 1:-1])
        return torch.cat(window_states)
