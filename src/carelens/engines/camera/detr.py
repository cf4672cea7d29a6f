"""The forward pass of DETR (Carion et al., 2020) with a ResNet backbone, in NumPy.

Matrix products take nearly all of the time, so a deep-learning runtime would add
hundreds of megabytes to a small computer for little speed.
"""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import expit, softmax

type Tensor = NDArray[np.float32]

_BACKBONE = "model.backbone.conv_encoder.model"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SD = np.array([0.229, 0.224, 0.225], np.float32)
_HEAD_COUNT = 8
_EPSILON = 1e-5


class Detr:
    """`weights` are named as in Hugging Face's DetrForObjectDetection."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = _fold_batch_norms(weights)

    def predict(self, rgb: NDArray[np.uint8]) -> tuple[Tensor, Tensor]:
        """Return each query's class probabilities, and its box as fractions of the
        image.

        The shapes are (queries, classes) and (queries, 4): left, top, right, bottom.
        """
        pixels = (rgb.astype(np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_SD
        feature_map = self._apply_convolution(
            "model.input_projection", self._run_resnet(pixels.astype(np.float32))
        )
        queries = self._run_transformer(feature_map)
        probabilities = softmax(
            self._apply_linear("class_labels_classifier", queries), axis=1
        )
        for layer in range(2):
            queries = _apply_relu(
                self._apply_linear(f"bbox_predictor.layers.{layer}", queries)
            )
        boxes = expit(self._apply_linear("bbox_predictor.layers.2", queries))
        centres, half_sizes = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.hstack([centres - half_sizes, centres + half_sizes]).clip(0, 1)
        return probabilities[:, :-1], corners  # The last class is "no object".

    def _run_resnet(self, pixels: Tensor) -> Tensor:
        feature_map = _apply_relu(
            self._apply_convolution(f"{_BACKBONE}.conv1", pixels, stride=2)
        )
        feature_map = _extract_patches(feature_map, 3, stride=2).max(axis=(2, 3))
        for stage in range(1, 5):
            for block in self._iter_layer_names(f"{_BACKBONE}.layer{stage}", "conv1"):
                is_first_block = block.endswith(".0")
                stride = 2 if is_first_block and stage > 1 else 1
                branch = _apply_relu(
                    self._apply_convolution(f"{block}.conv1", feature_map)
                )
                branch = _apply_relu(
                    self._apply_convolution(f"{block}.conv2", branch, stride)
                )
                branch = self._apply_convolution(f"{block}.conv3", branch)
                if is_first_block:
                    feature_map = self._apply_convolution(
                        f"{block}.downsample.0", feature_map, stride
                    )
                branch += feature_map
                feature_map = _apply_relu(branch)
        return feature_map

    def _run_transformer(self, feature_map: Tensor) -> Tensor:
        position_encoding = _build_position_encoding(*feature_map.shape)
        memory = feature_map.reshape(position_encoding.shape)
        for layer in self._iter_layer_names("model.encoder.layers", "fc1"):
            memory_keys = memory + position_encoding
            memory = self._apply_attention(
                f"{layer}.self_attn", memory, memory_keys, memory_keys, memory
            )
            memory = self._apply_feed_forward(layer, memory)
        memory_keys = memory + position_encoding
        query_embeddings = self._weights["model.query_position_embeddings.weight"]
        decoder_state = np.zeros_like(query_embeddings)
        for layer in self._iter_layer_names("model.decoder.layers", "fc1"):
            queries = decoder_state + query_embeddings
            decoder_state = self._apply_attention(
                f"{layer}.self_attn", decoder_state, queries, queries, decoder_state
            )
            queries = decoder_state + query_embeddings
            decoder_state = self._apply_attention(
                f"{layer}.encoder_attn", decoder_state, queries, memory_keys, memory
            )
            decoder_state = self._apply_feed_forward(layer, decoder_state)
        return self._apply_layer_norm("model.decoder.layernorm", decoder_state)

    def _apply_attention(
        self, name: str, state: Tensor, queries: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        queries, keys, values = (
            self._apply_linear(f"{name}.{projection}_proj", rows)
            .reshape(len(rows), _HEAD_COUNT, -1)
            .swapaxes(0, 1)
            for projection, rows in zip("qkv", (queries, keys, values), strict=True)
        )
        attention_scores = queries * keys.shape[2] ** -0.5 @ keys.swapaxes(1, 2)
        attention = softmax(attention_scores, axis=2)
        context = (attention @ values).swapaxes(0, 1).reshape(state.shape)
        update = self._apply_linear(f"{name}.out_proj", context)
        return self._apply_layer_norm(f"{name}_layer_norm", state + update)

    def _apply_feed_forward(self, layer: str, state: Tensor) -> Tensor:
        hidden = _apply_relu(self._apply_linear(f"{layer}.fc1", state))
        update = self._apply_linear(f"{layer}.fc2", hidden)
        return self._apply_layer_norm(f"{layer}.final_layer_norm", state + update)

    def _apply_convolution(
        self, name: str, feature_map: Tensor, stride: int = 1
    ) -> Tensor:
        kernel_size = self._weights[f"{name}.weight"].shape[1]
        patches = _extract_patches(feature_map, kernel_size, stride)
        height, width = patches.shape[:2]
        rows = patches.reshape(height * width, -1)
        return self._apply_linear(name, rows).reshape(height, width, -1)

    def _apply_linear(self, name: str, rows: Tensor) -> Tensor:
        weight = self._weights[f"{name}.weight"]
        product = rows @ weight.reshape(len(weight), -1).T
        product += self._weights[f"{name}.bias"]
        return product

    def _apply_layer_norm(self, name: str, rows: Tensor) -> Tensor:
        centred = rows - rows.mean(axis=1, keepdims=True)
        standardised: Tensor = centred / np.sqrt(
            rows.var(axis=1, keepdims=True) + _EPSILON
        )
        return (
            standardised * self._weights[f"{name}.weight"]
            + self._weights[f"{name}.bias"]
        )

    def _iter_layer_names(self, prefix: str, sublayer: str) -> Iterator[str]:
        names = (f"{prefix}.{index}" for index in count())
        return takewhile(
            lambda name: f"{name}.{sublayer}.weight" in self._weights, names
        )


def _fold_batch_norms(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Fold each batch normalisation into the convolution before it.

    Kernels are transposed to (outputs, height, width, inputs), the axis order of a
    patch.
    """
    folded_weights = dict(weights)
    for key, kernel in weights.items():
        if kernel.ndim != 4:
            continue
        if key.startswith(_BACKBONE):
            block, layer, _ = key.rsplit(".", 2)
            norm = f"{block}.{'1' if layer == '0' else layer.replace('conv', 'bn')}"
            std: Tensor = np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
            gain = weights[f"{norm}.weight"] / std
            shift = weights[f"{norm}.running_mean"] * gain
            folded_weights[f"{block}.{layer}.bias"] = weights[f"{norm}.bias"] - shift
            kernel = kernel * gain[:, None, None, None]
        folded_weights[key] = np.ascontiguousarray(kernel.transpose(0, 2, 3, 1))
    return folded_weights


def _extract_patches(feature_map: Tensor, kernel_size: int, stride: int) -> Tensor:
    """Return a zero-padded view of shape (height, width, kernel, kernel, channels)."""
    if padding := kernel_size // 2:
        feature_map = np.pad(
            feature_map, [(padding, padding), (padding, padding), (0, 0)]
        )
    windows = sliding_window_view(
        feature_map, (kernel_size, kernel_size, feature_map.shape[2])
    )
    return windows[::stride, ::stride, 0]


def _build_position_encoding(height: int, width: int, channels: int) -> Tensor:
    """Return the sinusoidal position encoding, of shape (height × width, channels)."""
    coordinates = (np.indices((height, width)).reshape(2, -1).T + 1) / (height, width)
    wavelengths = 10_000 ** np.linspace(0, 1, channels // 4, endpoint=False)
    angles = 2 * np.pi * coordinates[..., None] / wavelengths
    sinusoids = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return sinusoids.reshape(-1, channels).astype(np.float32)


def _apply_relu(values: Tensor) -> Tensor:
    np.maximum(values, 0, out=values)
    return values
