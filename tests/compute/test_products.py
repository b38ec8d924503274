"""The compiled matrix products and softmax sums, against numpy in float64."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from phrase_scorer.compute import kernels, tiles
from phrase_scorer.compute.products import OutputLayer, Product
from phrase_scorer.compute.torch_products import TiledProducts

SHAPES = st.tuples(st.integers(0, 200), st.integers(1, 70), st.integers(1, 200))


def factors(height, depth, width):
    generator = np.random.default_rng(0)
    shapes = (height, depth), (width, depth), (width,)
    return [generator.standard_normal(shape, np.float32) / 2 for shape in shapes]


def sums_of(rows, weight, bias, sigmoids=False):
    panels = tiles.as_panels(rows)
    return tiles.sum_outputs(weight, bias, panels, sigmoids)[: len(rows)]


@given(SHAPES)
def test_a_product_of_any_shape_is_right_and_independent_of_its_batch(shape):
    rows, weight, bias = factors(*shape)
    product = Product(weight, bias)
    np.testing.assert_allclose(product(rows), rows.astype(float) @ weight.T + bias, atol=1e-5)
    np.testing.assert_array_equal(product(rows[1::2]), product(rows)[1::2])


def test_factors_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Product(np.zeros((3, 4), np.float32))(np.zeros((2, 5), np.float32))


@given(SHAPES, st.booleans())
def test_the_sums_of_an_output_layer_of_any_shape(shape, sigmoids):
    rows, weight, bias = factors(*shape)
    outputs = np.exp(rows.astype(float) @ weight.T + bias)
    expected = (outputs / (1 + outputs) if sigmoids else outputs).sum(1)
    np.testing.assert_allclose(sums_of(rows, weight, bias, sigmoids), expected, rtol=1e-5)


@given(SHAPES)
def test_a_fast_product_is_that_of_the_rounded_factors(shape):
    rows, weight, bias = factors(*shape)
    expected = tiles.snapped(rows).astype(float) @ tiles.snapped(weight).T + bias
    np.testing.assert_allclose(Product(weight, bias, fast=True)(rows), expected, atol=1e-5)


def test_the_largest_sums_do_not_overflow():
    for depth in (1, 2, 3, 4096, 65_536):
        ones = np.ones((1, depth), np.float32)
        assert Product(ones, fast=True)(np.vstack([ones, -ones])).ravel() == pytest.approx(
            [depth, -depth], rel=1e-5
        )


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("fast", [False, True])
def test_an_output_layer_is_normalised_even_where_its_sums_overflow(fast, scale):
    rows, weight, bias = factors(3, 20, 100)
    cells = np.indices((3, 100)).reshape(2, -1)
    picked = OutputLayer(weight, bias, fast=fast).pick(rows * scale, *cells).reshape(3, 100)
    np.testing.assert_allclose(np.exp(picked).sum(1), 1, atol=1e-3 if scale > 1 else 1e-5)


@given(SHAPES, st.integers(1, 9))
def test_the_best_of_each_row_and_its_softmax(shape, count):
    values = factors(shape[0], 3 * shape[2], 1)[0] * 30
    values[:, ::2] = -np.inf
    best = kernels.best_in_rows(values, count := min(count, values.shape[1]))
    assert best.tolist() == np.argsort(-values, kind="stable")[:, :count].tolist()
    expected = torch.from_numpy(values).log_softmax(-1)
    np.testing.assert_allclose(kernels.log_softmax(values), expected, atol=1e-4)


def test_the_narrow_panels_of_other_processors_give_the_same_product(tmp_path):
    program = """
import numpy as np
from phrase_scorer.compute import products, tiles
rows, weight = (np.random.default_rng(n).standard_normal((n, 9), np.float32) for n in (13, 70))
results = [products.Product(weight, fast=fast)(rows) for fast in (False, True)]
for code in tiles.multiply.inspect_llvm().values():
    assert "<16 x float>" in code and "<64 x float>" not in code
print(*np.abs(results - rows @ weight.T).max((1, 2)))
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    exact, fast = subprocess.check_output([sys.executable, "-c", program], env=environment).split()
    assert float(exact) < 1e-5 and float(fast) < 2e-3


@torch.inference_mode()
def test_only_products_by_the_networks_own_weights_are_taken_over(monkeypatch):
    layer, other, rows = torch.nn.Linear(5, 5), torch.randn(5, 5), torch.randn(2, 3, 5)

    def results():
        return [
            layer(rows),
            torch.addmm(rows[0], rows[1], layer.weight.T),
            torch.addmm(rows[0], rows[1], layer.weight),
            torch.addmm(rows[0], rows[1], layer.weight.T, alpha=2),
            torch.nn.functional.linear(rows, other, None),
        ]

    expected, multiply = results(), Mock(wraps=tiles.multiply)
    monkeypatch.setattr(tiles, "multiply", multiply)
    with TiledProducts(layer):
        torch.testing.assert_close(results(), expected)
    assert multiply.call_count == 2


def test_an_int8_product_is_accurate_at_every_scale_of_row():
    generator = np.random.default_rng(0)
    scales = np.array([0, 1e-20, 1e-3, 1, 1e6], np.float32)[:, None]
    rows = generator.standard_normal((5, 200), np.float32) * scales
    weight = generator.standard_normal((5, 200), np.float32) * scales.clip(max=1)[::-1]
    errors = np.abs(Product(weight, fast=True)(rows) - rows @ weight.T)
    assert (errors <= 0.6 * scales * scales.clip(max=1)[::-1].T + 1e-37).all()


def test_the_exponential_is_as_good_as_float32_allows():
    points = np.linspace(-80, 80, 100_001, dtype=np.float32)
    values = sums_of(points[:, None], np.ones((1, 1), np.float32), np.zeros(1, np.float32))
    errors = np.abs(values / np.exp(points.astype(float)) - 1)
    assert (errors < 4e-7 + 1e-7 * np.abs(points)).all()


def test_many_tiny_probabilities_are_not_lost_beside_a_large_one():
    bias = np.array([0] + [-17] * 20_000, np.float32)
    total = sums_of(np.zeros((1, 1), np.float32), np.zeros((len(bias), 1), np.float32), bias)
    assert total == pytest.approx(1 + 20_000 * np.exp(-17), abs=5e-6)


def test_cached_code_runs_without_loading_the_compiler():
    program = """
import sys, numpy as np
from phrase_scorer.compute.kernels import best_in_rows
print(best_in_rows(np.float32([[1, 4]]), 2).tolist(), "numba.np.arraymath" in sys.modules)
"""
    kernels.best_in_rows(np.float32([[1, 4]]), 2)
    assert subprocess.check_output([sys.executable, "-c", program]) == b"[[1, 0]] False\n"
