"""Sampling of images and signals, in the shapes and modes that ONNX's published cases leave out."""

import numpy as np
import pytest
from checking import by_onnx, check, check_refused, floats, normal, rng
from harness import ints


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sampling_far_outside(mode):
    variants = [(padding, aligns) for padding in ("zeros", "border", "reflection") for aligns in (0, 1)]
    body = " ".join(
        f'{padding}{aligns} = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={aligns}>(x, grid)'
        for padding, aligns in variants
    )
    inputs = {"x": normal(2, 3, 4, 7), "grid": (rng.standard_normal((2, 9, 11, 2)) * 2).astype(np.float32)}
    check(body, inputs, outputs=" ".join(f"{padding}{aligns}" for padding, aligns in variants), on_device=False)


def test_an_infinity_at_the_edge_stays_inside():
    inputs = {"x": floats(np.inf, 1).reshape(1, 1, 1, 2), "grid": floats(-9, 0, -np.inf, 0).reshape(1, 1, 2, 2)}
    check("y = GridSample(x, grid)", inputs, expected=[np.zeros((1, 1, 1, 2), np.float32)])


@pytest.mark.parametrize(("opset", "mode"), [(10, "avg"), (16, "avg"), (16, "max")])
def test_regions_over_the_edges(opset, mode):
    boxes = floats(-6, -3, 9, 5, 3, 2, 3.5, 2.25, 8, 1, 30, 20).reshape(3, 4)
    body = f'y = RoiAlign<mode="{mode}", output_height=2, output_width=3, sampling_ratio=3, spatial_scale=0.5>(x, b, i)'
    check(body, {"x": normal(2, 3, 5, 7), "b": boxes, "i": ints(1, 0, 1)}, opset=opset)


def test_adaptive_sampling_is_refused():
    inputs = {"x": normal(1, 1, 4, 4), "b": normal(1, 4), "i": ints(0)}
    check_refused("sampling_ratio must be positive", "y = RoiAlign(x, b, i)", inputs)


def test_deformable_convolution_in_groups():
    body = "y = DeformConv<group=2, offset_group=3, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 1]>(x, w, o, b, m)"
    inputs = {"x": normal(2, 6, 5, 4), "o": normal(2, 36, 2, 3) * 2, "m": normal(2, 18, 2, 3)}
    check(body, inputs, {"w": normal(4, 3, 3, 2), "b": normal(4)})


def test_columns_with_every_attribute():
    body = "y = Col2Im<strides=[2, 3], dilations=[2, 1], pads=[1, 0, 2, 1]>(x, image, block)"
    check(body, {"x": normal(2, 18, 9)}, {"image": ints(6, 7), "block": ints(3, 2)})


@pytest.mark.parametrize("length", [5, 8, 13])
def test_transforms_of_other_lengths(length):
    body = """a = DFT(z, n, axis) b = DFT<inverse=1>(x, n, axis) c = DFT<onesided=1>(x, n, axis)
        d = DFT<inverse=1, onesided=1>(z, n, axis)"""
    inputs, weights = {"x": normal(7, 2, 3, 1), "z": normal(7, 2, 3, 2)}, {"n": np.int64(length), "axis": np.int64(0)}
    check(body, inputs, weights, outputs="a b c d", expected=by_onnx, on_device=False)


def test_short_time_transform_of_complex_signals():
    x, window = normal(2, 20, 2), normal(7)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0] + 1j * x[..., 1], 7, axis=1)[:, ::3]
    spectra = np.fft.fft(frames * window)
    expected = [np.stack([spectra.real, spectra.imag], -1).astype(np.float32)]
    check("y = STFT<onesided=0>(x, step, w)", {"x": x, "w": window}, {"step": np.int64(3)}, expected=expected)


def test_mel_filters_of_speech():
    weights = {"n": np.int64(80), "length": np.int64(400), "rate": np.int64(16000)}
    body = "m = MelWeightMatrix(n, length, rate, low, high) y = Mul(x, m)"
    check(body, {"x": floats(1)}, weights | {"low": np.float32(20), "high": np.float32(7600)}, on_device=False)
