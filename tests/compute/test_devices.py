import pytest
import torch

from phrase_scorer.compute import devices


@pytest.mark.parametrize(
    ("instructions", "device", "expected"),
    [
        ({"avx2"}, "cpu", False),
        ({"avx2", "avx512bf16"}, "cpu", True),
        ({"avx2", "avx512bf16", "amx-bf16"}, "cpu", False),
        ({"avx2", "avx512bf16"}, "cuda", False),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_faster(monkeypatch, instructions, device, expected):
    monkeypatch.setattr(devices, "_cpu_has", instructions.__contains__)
    assert devices.has_fast_bfloat16(torch.device(device)) is expected
