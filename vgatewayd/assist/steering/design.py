"""The choices that a steering model is made with. They are stored in its file."""

import math
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from vgatewayd.config.section import Section

Share = Annotated[float, Field(ge=0, lt=1)]


class Network(StrEnum):
    PILOTNET = "pilotnet"
    DRONET = "dronet"


class Activation(StrEnum):
    ELU = "elu"
    RELU = "relu"
    TANH = "tanh"
    SIGMOID = "sigmoid"


class NetworkDesign(Section):
    network: Network = Network.PILOTNET
    activation: Activation = Activation.ELU
    dropout: Share = 0.0
    crop_top: Share = 0.35  # of the picture's height: the sky
    crop_bottom: Share = 0.15  # the bonnet

    @model_validator(mode="after")
    def _something_is_left(self) -> Self:
        if self.crop_top + self.crop_bottom > 0.9:
            raise ValueError("the crops leave under a tenth of the picture; make them smaller")
        return self


class SteeringGeometry(Section):
    """Relates the steering wheel to the curvature, the inverse turning radius. Left is positive."""

    wheelbase: float = Field(2.7, gt=0)  # m
    steering_ratio: float = 15.0  # negative where the angle's signal is positive to the right
    slip: float = Field(0.0015, ge=0)  # s²/m²: understeer

    @model_validator(mode="after")
    def _it_steers(self) -> Self:
        if abs(self.steering_ratio) < 1:
            raise ValueError("the steering ratio is below 1; a car's is about 15")
        return self

    def degrees(self, curvature: Any, speed_mps: Any) -> Any:
        """The paper's formula (1)."""
        radians = curvature * self.wheelbase * self.steering_ratio * (1 + self.slip * speed_mps**2)
        return radians * 180 / math.pi

    def curvature(self, degrees: Any, speed_mps: Any) -> Any:
        return degrees / self.degrees(1.0, speed_mps)
