"""Input and result types shared by the speed benchmarks."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BenchmarkInputs:
    """If `wearables` or `skeletons` is None, benchmarks use simulated data, labelled as
    such.
    """

    temp_directory: Path
    # Labelled imu files with two or more body sites, one per person.
    wearables: Path | None
    skeletons: Path | None  # Up-and-go recordings.
    is_smoke: bool = False

    def select_size[T](self, full: T, *, smoke: T) -> T:
        """Return the size, duration or repeat count for this kind of run."""
        return smoke if self.is_smoke else full


@dataclass(frozen=True)
class BenchmarkResult:
    """One row of the results table."""

    description: str
    carelens: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    is_met: bool | None = None  # None where there is no target.
