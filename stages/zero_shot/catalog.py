"""From the setting `calibration.method` to its class."""

from stages.zero_shot.calibration.evidential import EvidentialCalibration
from stages.zero_shot.calibration.fixed import FixedCalibration
from stages.zero_shot.calibration.protocol import Calibration
from stages.zero_shot.novelty_calibration import NoveltyCalibration

CALIBRATIONS: dict[str, type[Calibration]] = {
    "novelty": NoveltyCalibration,
    "evidential": EvidentialCalibration,
    "fixed": FixedCalibration,
}
