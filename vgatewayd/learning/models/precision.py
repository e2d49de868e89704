"""Rounds the fitted weights to half precision, which halves the model's file."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.learned import Classifiers
from vgatewayd.diagnosis.model.recurrent import Recurrent
from vgatewayd.diagnosis.model.virtual_sensors import VirtualSensors


def rounded_sensors(sensors: VirtualSensors) -> VirtualSensors:
    first, second, last = map(_rounded, (sensors.first, sensors.second, sensors.last))
    return sensors._replace(first=first, second=second, last=last)


def rounded_classifiers(classifiers: Classifiers) -> Classifiers:
    forests = (forest._replace(leaves=_rounded(forest.leaves)) for forest in classifiers.forests)
    recurrents = (Recurrent._make(map(_rounded, network)) for network in classifiers.recurrents)
    return classifiers._replace(forests=tuple(forests), recurrents=tuple(recurrents))


def _rounded(weights: Array) -> Array:
    return weights.astype(np.float16).astype(np.float32)
