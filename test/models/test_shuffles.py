"""Pixel shuffles between convolutions."""

import pytest
from harness import normal


@pytest.mark.parametrize(
    ("block", "mode", "between", "filters", "taps", "pad"),
    [(2, "CRD", "Identity", 3, 3, 1), (3, "DCR", "Relu", 1, 5, 2), (2, "DCR", "Identity", 5, 3, 0)],
)
def test_a_convolution_reads_a_pixel_shuffle_where_it_lies(rng, kernels, block, mode, between, filters, taps, pad):
    body = f"""s = DepthToSpace<blocksize = {block}, mode = "{mode}">(x)  a = {between}(s)
        y = Conv<pads = [{pad}, {pad}, {pad}, {pad}]>(a, w, b)"""
    weights = {"w": normal(rng, filters, 16, taps, taps, scale=0.1), "b": normal(rng, filters)}
    inputs = {"x": normal(rng, 2, 16 * block * block, 9, 13)}
    kernels(body, inputs, weights, assume=["convolution before the shuffle: yes"])


def test_filters_are_ordered_for_their_pixel_shuffle(rng, kernels):
    body = """t = Conv<pads = [1, 1, 1, 1]>(x, w, b)  s = DepthToSpace<blocksize = 2, mode = "CRD">(t)
        y = Conv<pads = [1, 1, 1, 1]>(s, v)"""
    weights = {"w": normal(rng, 128, 8, 3, 3, scale=0.1), "b": normal(rng, 128), "v": normal(rng, 32, 32, 3, 3)}
    assume = ["convolution before the shuffle: no", "filters by phase: yes"]
    kernels(body, {"x": normal(rng, 1, 8, 11, 14)}, weights, assume=assume)
