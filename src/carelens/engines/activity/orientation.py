"""A device's frame: the orthogonal matrix that maps its axes to the model's.

It covers any rotation, a watch on the other arm and iOS's reversed signs. Frames are
scored by how similar they make the postures to those of the training data. Left-handed
people are mirrored, so that `right_wrist` is always the dominant hand.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np

from carelens.core.arrays import Floats, find_groups, sample_indices
from carelens.core.clock import SECOND_US
from carelens.core.streams import Handedness, Placement
from carelens.engines.activity.tracks import ImuTrack

type Frame = Floats

OPPOSITE_WRIST = {
    Placement.LEFT_WRIST: Placement.RIGHT_WRIST,
    Placement.RIGHT_WRIST: Placement.LEFT_WRIST,
}
# The 48 orders and signs of three axes.
_AXIS_FRAMES = np.array(
    [
        np.diag(signs)[list(order)]
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ],
    np.float32,
)
_IDENTITY, _UPSIDE_DOWN = (1, 1, 1), (-1, -1, 1)
_REFLECTIONS = ((-1, 1, 1), (1, -1, 1))

_BLOCK_US = 2 * SECOND_US
_MAX_REFERENCE_POSTURES = 1500
_MAX_SCORED_POSTURES = 300
# The search over all frames uses fewer rows.
_SEARCH_REFERENCE_POSTURES, _SEARCH_POSTURES = 500, 60
_REFINEMENT_STEPS = 5
_PROPOSAL_COUNT = 6
_MIN_FRAME_DISTANCE = 0.4  # Frobenius norm, about 16 degrees.
# Kernel density bandwidths: gravity in m/s², log standard deviation, correlation.
_KERNEL_BANDWIDTHS = np.repeat(np.array([2.0, 0.7, 0.5], np.float32), 3)
_LOG_DENSITY_FLOOR = -9.0  # Bounds the influence of an outlying posture.
# The gain in mean log density that unexpected signs need over the expected signs, and
# that any other frame needs over the best signs.
_EXPECTED_SIGNS_MARGIN = 0.3
_OTHER_FRAME_MARGIN = 0.6


@dataclass(frozen=True, eq=False)
class PostureBlocks:
    """The mean (n, 3) and covariance (n, 3, 3) of acceleration in 2 s blocks."""

    means: Floats
    covariances: Floats

    def __len__(self) -> int:
        return len(self.means)

    def subsample(self, max_count: int) -> PostureBlocks:
        rows = sample_indices(len(self), max_count)
        return PostureBlocks(self.means[rows], self.covariances[rows])

    def to_postures(self, frames: Floats) -> Floats:
        """Return (frame, block, 9): mean, log standard deviation and correlation.

        They are in units of _KERNEL_BANDWIDTHS.
        """
        transposed = frames.transpose(0, 2, 1)
        covariances = frames[:, None] @ self.covariances @ transposed[:, None]
        axes, next_axes = [0, 1, 2], [1, 2, 0]
        std = np.sqrt(covariances[..., axes, axes].clip(0)) + 0.1
        correlation = covariances[..., axes, next_axes] / (std * std[..., next_axes])
        columns = [self.means @ transposed, np.log(std), correlation]
        postures: Floats = np.concatenate(columns, axis=2) / _KERNEL_BANDWIDTHS
        return postures


@dataclass(frozen=True, eq=False)
class FrameSearch:
    """Compares one device's `blocks` with `reference_postures` in different frames."""

    blocks: PostureBlocks
    reference_postures: Floats
    placement: Placement
    is_mirrored: bool

    @cached_property
    def usual_frame(self) -> Frame:
        """The best frame for the training data's kind of device, however it is worn."""
        expected_signs, unexpected_signs = self._list_usual_signs()
        frames = np.array(
            [np.diag(signs) for signs in (*expected_signs, *unexpected_signs)],
            np.float32,
        )
        scores = np.zeros(len(frames), np.float32)
        if len(self.reference_postures):
            postures = self.blocks.subsample(_MAX_SCORED_POSTURES).to_postures(frames)
            scores = _compute_log_density(
                _compute_kernel(postures, self.reference_postures)
            )
        scores[: len(expected_signs)] += _EXPECTED_SIGNS_MARGIN
        frame: Frame = frames[scores.argmax()]
        return frame

    @cached_property
    def axis_gain(self) -> float:
        """The most that another order or sign of the axes gains over `usual_frame`."""
        if not len(self.reference_postures):
            return 0
        usual_score = self.score_frames(self.usual_frame[None])[0]
        return float(self._axis_scores.max() - usual_score)

    def choose_frame(self) -> Frame:
        """Choose by postures alone, which needs a session with several tasks."""
        if self.axis_gain < _OTHER_FRAME_MARGIN / 2:
            return self.usual_frame
        frames = self.propose_frames()
        scores = self.score_frames(frames)
        scores[0] += _OTHER_FRAME_MARGIN
        frame: Frame = frames[scores.argmax()]
        return frame

    def propose_frames(self) -> Floats:
        """Return `usual_frame`, the best axis frames, and the best oblique frames."""
        refined_frames = self._refine_frames(_AXIS_FRAMES)
        proposals = [self.usual_frame]
        for frames, scores in (
            (_AXIS_FRAMES, self._axis_scores),
            (refined_frames, self.score_frames(refined_frames)),
        ):
            max_count = len(proposals) + _PROPOSAL_COUNT
            for frame in frames[np.argsort(-scores)]:
                distance = np.linalg.norm(
                    np.array(proposals) - frame, axis=(1, 2)
                ).min()
                if distance > _MIN_FRAME_DISTANCE and len(proposals) < max_count:
                    proposals.append(frame)
        return np.array(proposals)

    def score_frames(self, frames: Floats) -> Floats:
        blocks, reference = self._search_rows
        return _compute_log_density(
            _compute_kernel(blocks.to_postures(frames), reference)
        )

    @cached_property
    def _axis_scores(self) -> Floats:
        return self.score_frames(_AXIS_FRAMES)

    @cached_property
    def _search_rows(self) -> tuple[PostureBlocks, Floats]:
        return self.blocks.subsample(_SEARCH_POSTURES), _subsample_rows(
            self.reference_postures, _SEARCH_REFERENCE_POSTURES
        )

    def _refine_frames(self, frames: Floats) -> Floats:
        """Repeatedly rotate each block's gravity towards that of similar postures."""
        blocks, reference = self._search_rows
        floor = np.float32(len(reference) * np.exp(_LOG_DENSITY_FLOOR))
        for _ in range(_REFINEMENT_STEPS):
            kernel = _compute_kernel(blocks.to_postures(frames), reference)
            targets = (
                kernel @ reference[:, :3] / (kernel.sum(axis=2, keepdims=True) + floor)
            )
            # The added `frames` keeps a rotation that the data does not determine.
            left, _, right = np.linalg.svd(
                targets.transpose(0, 2, 1) @ blocks.means + frames
            )
            frames = left @ right
        return frames

    def _list_usual_signs(
        self,
    ) -> tuple[Sequence[Sequence[int]], Sequence[Sequence[int]]]:
        """Return the expected and the unexpected signs of the axes.

        A watch faces outwards on either arm; any other device may face either way.
        """
        if self.placement in OPPOSITE_WRIST:
            if self.is_mirrored:
                return _REFLECTIONS, (_IDENTITY, _UPSIDE_DOWN)
            return (_IDENTITY,), (_UPSIDE_DOWN, *_REFLECTIONS)
        lateral_axis = int(np.abs(self.blocks.means[:, :2].mean(axis=0)).argmin())
        signs = _REFLECTIONS[lateral_axis] if self.is_mirrored else _IDENTITY
        half_turns = np.array([_UPSIDE_DOWN, (-1, 1, -1), (1, -1, -1)])
        return (signs,), (half_turns * signs).tolist()


def to_canonical_placement(placement: Placement, handedness: Handedness) -> Placement:
    """Return the equivalent of `placement` on a right-handed person.

    The function is its own inverse.
    """
    if handedness == Handedness.LEFT:
        return OPPOSITE_WRIST.get(placement, placement)
    return placement


def reorient_track(track: ImuTrack, frame: Frame) -> ImuTrack:
    """Express `track` in `frame`. A reflection also negates angular velocity."""
    if (frame == _AXIS_FRAMES[0]).all():
        return track
    values = (track.values.reshape(-1, 3) @ frame.T).reshape(-1, 6)
    values[:, 3:] *= np.sign(np.linalg.det(frame))
    return ImuTrack(track.time_us, values)


def summarise_blocks(track: ImuTrack) -> PostureBlocks:
    start_indices, counts = find_groups(track.time_us // _BLOCK_US)
    weights = (1 / counts[:, None]).astype(np.float32)
    means = np.add.reduceat(track.values[:, :3], start_indices) * weights
    centred = track.values[:, :3] - np.repeat(means, counts, axis=0)
    products = (centred[:, :, None] * centred[:, None, :]).reshape(-1, 9)
    covariances = np.add.reduceat(products, start_indices) * weights
    return PostureBlocks(means, covariances.reshape(-1, 3, 3))


def align_sessions(
    session_blocks: Sequence[PostureBlocks],
    mirror_flags: Sequence[bool],
    placement: Placement,
) -> tuple[Floats, list[Frame]]:
    """Return a device's reference postures, and the frame that aligns each session."""
    rows_per_session = max(_MAX_REFERENCE_POSTURES // len(session_blocks), 20)
    frames: dict[int, Frame] = {}
    aligned_postures: dict[int, Floats] = {}

    def add_session(index: int, frame: Frame) -> None:
        blocks = session_blocks[index].subsample(rows_per_session)
        frames[index], aligned_postures[index] = (
            frame,
            blocks.to_postures(frame[None])[0],
        )

    def build_reference() -> Floats:
        postures = np.vstack([np.empty((0, 9), np.float32), *aligned_postures.values()])
        return _subsample_rows(postures, _MAX_REFERENCE_POSTURES)

    # Add sessions one at a time, longest first, so that two groups with opposite signs
    # cannot each reinforce themselves.
    order = sorted(
        range(len(session_blocks)),
        key=lambda i: (mirror_flags[i], -len(session_blocks[i])),
    )
    for i in order + order[::-1]:
        aligned_postures.pop(i, None)
        search = FrameSearch(
            session_blocks[i], build_reference(), placement, mirror_flags[i]
        )
        add_session(i, search.choose_frame())
    # The most common orientation is defined as the one that needs no correction.
    votes = Counter(
        tuple(frames[i].flat) for i in sorted(frames) if not mirror_flags[i]
    )
    majority = max(
        votes, key=lambda entries: (votes[entries], entries), default=_AXIS_FRAMES[0]
    )
    for i, frame in list(frames.items()):
        add_session(i, np.reshape(majority, (3, 3)).T @ frame)
    return build_reference(), [frames[i] for i in range(len(frames))]


def _compute_kernel(postures: Floats, reference_postures: Floats) -> Floats:
    """Return the (frame, block, reference) Gaussian kernel."""
    kernel: Floats = postures @ reference_postures.T
    kernel -= 0.5 * (reference_postures**2).sum(axis=1)
    kernel -= 0.5 * (postures**2).sum(axis=2, keepdims=True)
    return np.exp(np.maximum(kernel, -30, out=kernel), out=kernel)


def _compute_log_density(kernel: Floats) -> Floats:
    log_density = np.log(kernel.mean(axis=2) + np.exp(_LOG_DENSITY_FLOOR))
    return np.asarray(log_density.mean(axis=1), np.float32)


def _subsample_rows(rows: Floats, max_count: int) -> Floats:
    return rows[sample_indices(len(rows), max_count)]
