"""The trained activity model with its validation report, and its stored format."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from carelens.core.arrays import Floats
from carelens.core.model_file import ModelFile, open_model_file
from carelens.core.serialization import (
    ARRAY,
    BOOLEAN,
    INTEGER,
    JSON_OBJECT,
    NUMBER,
    STRING,
    STRINGS,
    Arrays,
    MappingOf,
    Nullable,
    Pair,
    Record,
    SequenceOf,
    make_enum_codec,
)
from carelens.core.streams import Placement
from carelens.engines.activity.calibration import Calibration
from carelens.engines.activity.classifier import (
    ActivityClassifier,
    Prediction,
    ReplayBuffer,
    Scaler,
)
from carelens.engines.activity.decoding import HsmmParameters
from carelens.engines.activity.features import WindowConfig
from carelens.engines.activity.network import NeuralNetwork
from carelens.engines.activity.recogniser import blend_predictions
from carelens.engines.activity.trees import BoostedTrees, TreeSettings

_KIND = "activity"
# Increment on any change to the stored fields or to the features that they expect.
_VERSION = 1


@dataclass(frozen=True, eq=False)
class HeldOutClassifier:
    """A pool classifier trained without the people whose bouts have `fingerprints`.

    `classifier` is None if there were too few other people to train it.
    """

    fingerprints: tuple[str, ...]
    classifier: ActivityClassifier | None


@dataclass(frozen=True, eq=False)
class ActivityModel:
    """A pool or personal model.

    `tasks` are the labels that get verdicts, and `report` is plain JSON. The keys of
    `rates_hz` are the devices that a wearer is expected to have. `calibrations` is in
    the order of `window_config.device_sets`.
    """

    tasks: tuple[str, ...]
    report: dict[str, Any]
    window_config: WindowConfig
    rates_hz: dict[Placement, float]
    postures: dict[Placement, Floats]
    settings: TreeSettings
    hsmm: HsmmParameters
    calibrations: tuple[Calibration, ...]
    pool_classifier: ActivityClassifier
    held_out_classifiers: tuple[HeldOutClassifier, ...] = ()
    personal_classifier: ActivityClassifier | None = None
    personal_weight: float = 0

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(
            sorted(
                {
                    *self.pool_classifier.labels,
                    *(
                        self.personal_classifier.labels
                        if self.personal_classifier
                        else ()
                    ),
                }
            )
        )

    def get_held_out_classifier(
        self, fingerprints: Collection[str]
    ) -> ActivityClassifier | None:
        """Return the best pool classifier not trained on the person with
        `fingerprints`.
        """
        for held_out in self.held_out_classifiers:
            if not set(fingerprints).isdisjoint(held_out.fingerprints):
                return held_out.classifier
        return self.pool_classifier

    def predict(self, features: Floats) -> Prediction:
        pool_prediction = self.pool_classifier.predict(features)
        if self.personal_classifier is None:
            return pool_prediction
        return blend_predictions(
            pool_prediction,
            self.personal_classifier.predict(features),
            self.personal_weight,
        )

    def to_bytes(self) -> bytes:
        arrays: Arrays = {}
        metadata = _MODEL.encode(self, arrays)
        return ModelFile(_KIND, _VERSION, metadata, arrays).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> ActivityModel:
        with open_model_file(data, _KIND, _VERSION) as file:
            return file.read_metadata(_MODEL)


_PLACEMENT = make_enum_codec(Placement)
_WINDOW_CONFIG = Record(
    WindowConfig,
    step_us=("step_us", INTEGER),
    hop=("hop", INTEGER),
    window=("window", INTEGER),
    sensors=("sensors", SequenceOf(Pair(_PLACEMENT, STRING))),
)
_TREE_SETTINGS = Record(
    TreeSettings,
    learning_rate=("learning_rate", NUMBER),
    gamma=("gamma", NUMBER),
    max_depth=("depth", INTEGER),
    tree_count=("trees", INTEGER),
    use_pca=("pca", BOOLEAN),
)
_HSMM = Record(
    HsmmParameters,
    bout_ticks=("bout_ticks", ARRAY),
    transitions=("follows", ARRAY),
    prior_odds=("odds", ARRAY),
    observation_weight=("weight", NUMBER),
)
_CALIBRATION = Record(
    Calibration,
    f1=("f1", ARRAY),
    possible_thresholds=("possible", ARRAY),
    confident_thresholds=("sure", ARRAY),
    distance_limits=("too_odd", ARRAY),
    novelty_limit=("too_novel", NUMBER),
)
_SCALER = Record(
    Scaler,
    mean=("mean", ARRAY),
    std=("spread", ARRAY),
)
_NETWORK = Record(
    NeuralNetwork,
    hidden_weights=("hidden", ARRAY),
    hidden_bias=("hidden_bias", ARRAY),
    output_weights=("output", ARRAY),
    output_bias=("output_bias", ARRAY),
)
_TREES = Record(
    BoostedTrees,
    projection=("view", ARRAY),
    booster_bytes=("stored", ARRAY),
)
_REPLAY_BUFFER = Record(
    ReplayBuffer,
    quantized_inputs=("steps", ARRAY),
    targets=("targets", ARRAY),
)
_CLASSIFIER = Record(
    ActivityClassifier,
    labels=("labels", STRINGS),
    scaler=("scaler", _SCALER),
    network=("network", _NETWORK),
    trees=("trees", _TREES),
    selected_features=("selected", ARRAY),
    exemplars=("exemplars", ARRAY),
    prototypes=("prototypes", SequenceOf(ARRAY)),
    replay_buffer=("memory", Nullable(_REPLAY_BUFFER)),
)
_HELD_OUT_CLASSIFIER = Record(
    HeldOutClassifier,
    fingerprints=("fingerprints", STRINGS),
    classifier=("classifier", Nullable(_CLASSIFIER)),
)
_MODEL = Record(
    ActivityModel,
    tasks=("tasks", STRINGS),
    report=("report", JSON_OBJECT),
    window_config=("framing", _WINDOW_CONFIG),
    rates_hz=("rates_hz", MappingOf(_PLACEMENT, NUMBER)),
    postures=("postures", MappingOf(_PLACEMENT, ARRAY)),
    settings=("settings", _TREE_SETTINGS),
    hsmm=("rhythm", _HSMM),
    calibrations=("calibrations", SequenceOf(_CALIBRATION)),
    pool_classifier=("pool", _CLASSIFIER),
    held_out_classifiers=("strangers", SequenceOf(_HELD_OUT_CLASSIFIER)),
    personal_classifier=("own", Nullable(_CLASSIFIER)),
    personal_weight=("own_share", NUMBER),
)
