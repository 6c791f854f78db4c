import numpy as np
import pytest
import torch
from scipy.spatial.transform import RigidTransform, Rotation
from torch.nn import functional as F

from aminoaseed.models.layers import basic, onednn
from aminoaseed.models.layers.attention import attend_within_chains
from aminoaseed.models.layers.frames import compose_along_chains
from aminoaseed.models.layout import build_layout


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs oneDNN on x86")
def test_fused_swiglu(monkeypatch):
    torch.manual_seed(0)
    inputs, gate, up, bias = torch.randn(4, 16, 50), torch.randn(64, 50) / 7, torch.randn(64, 50) / 7, torch.randn(64)
    expected = F.silu(F.linear(inputs, gate, bias)) * F.linear(inputs, up)
    monkeypatch.setattr(onednn, "SUPPORTED_DTYPES", {torch.float32})
    monkeypatch.setattr(onednn, "MIN_MULTIPLICATION_COUNT", 1)
    monkeypatch.setattr(basic, "linear", None)  # The fallback would now raise TypeError.
    with torch.no_grad():
        actual = basic.swiglu(inputs, (gate, bias), (up, None))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_attention_equals_dense_attention_with_a_chain_mask():
    torch.manual_seed(0)
    layout = build_layout([5, 1, 9])
    heads = torch.randn(3, 15, 2, 6)
    mask = layout.chain_index[:, None] == layout.chain_index
    expected = F.scaled_dot_product_attention(*heads.transpose(1, 2), attn_mask=mask).transpose(0, 1)
    torch.testing.assert_close(attend_within_chains(*heads, layout), expected)


def test_scan_equals_sequential_composition_by_scipy():
    random = np.random.default_rng(0)
    layout = build_layout([17, 1, 32, 2])
    rotations = Rotation.random(52, rng=random)
    translations = random.normal(size=(52, 3))
    expected = []
    for row, position in enumerate(layout.position):
        transform = RigidTransform.from_components(translations[row], rotations[row])
        expected.append(expected[-1] * transform if position else transform)
    matrices = np.array([transform.as_matrix() for transform in expected])
    inputs = torch.tensor(rotations.as_matrix()).float(), torch.tensor(translations).float()
    actual_rotations, actual_translations = compose_along_chains(*inputs, layout)
    np.testing.assert_allclose(actual_rotations, matrices[:, :3, :3], atol=1e-5)
    np.testing.assert_allclose(actual_translations, matrices[:, :3, 3], atol=1e-4)
