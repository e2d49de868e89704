"""The simulated front camera: a painted map seen in perspective, with boxes standing on it."""

import cv2
import numpy as np

from vgatewayd.assist.steering.tracks import BRIDGE_LENGTH, HALF_WIDTH, Road
from vgatewayd.core.frames import Array

WIDTH, HEIGHT = 320, 160
_FOCAL = 160.0  # pixels: a view of 90°
_HORIZON = 56
_EYE = 1.6  # metres above the road
_NEAREST, _FARTHEST = 0.5, 70.0  # metres
_PIXELS_A_METRE = 8
_MARGIN = 30.0  # metres of map around the road

# Blue, green, red.
_SKY, _GRASS, _ASPHALT, _LINE = (235, 200, 160), (70, 130, 85), (88, 86, 86), (230, 230, 230)
_WATER, _DECK, _PARAPET, _DIRT = (150, 110, 60), (110, 122, 132), (175, 180, 185), (80, 120, 150)
_PAINTS = ((40, 60, 200), (30, 150, 230), (170, 90, 40), (50, 190, 210))


class Camera:
    def __init__(self, road: Road) -> None:
        random = np.random.default_rng(road.seed)
        self._road = road
        self._corner = complex(road.centre.real.min(), road.centre.imag.min()) - _MARGIN * (1 + 1j)
        self._map = self._paint(random)
        self._boxes: list[tuple[Array, float, Array]] = []
        for obstacle in road.obstacles:
            paint = random.choice(_PAINTS) * random.uniform(0.7, 1.1)
            self._add_box(*obstacle[:5], paint)
        for start in road.bridges:
            for along in np.arange(start + 1, start + BRIDGE_LENGTH, 2):
                for side in (-1, 1):
                    self._add_box(along, side * (HALF_WIDTH + 0.2), 2, 0.4, 0.6, np.array(_PARAPET))

    def view(self, position: complex, heading: float) -> Array:
        """What the camera sees from there, as `[HEIGHT, WIDTH, 3]` bytes."""
        forward = np.exp(1j * heading)
        # A pixel `down` rows below the horizon shows the ground _EYE * _FOCAL / down ahead.
        origin = (position - self._corner) * _PIXELS_A_METRE
        step = _EYE * _PIXELS_A_METRE * forward
        row = np.array([-1j * step, origin, step * (_FOCAL + 1j * WIDTH / 2) + origin / 2])
        to_map = np.array([row.real, row.imag, [0, 1, 0.5]])
        picture = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        picture[:_HORIZON] = np.tile(np.array(_SKY, np.uint8), (WIDTH, 1))
        picture[_HORIZON:] = cv2.warpPerspective(
            self._map,
            to_map,
            (WIDTH, HEIGHT - _HORIZON),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=_GRASS,
        )
        boxes = [((box[0] - position) / forward, *box[1:]) for box in self._boxes]
        for corners, height, paint in sorted(boxes, key=lambda box: -abs(box[0][0])):
            if _NEAREST < corners.real.max() < _FARTHEST:
                _draw_box(picture, corners, height, paint)
        return picture

    def _on_map(self, points: Array) -> Array:
        """Points as the map's pixels."""
        return _pairs((points - self._corner) * _PIXELS_A_METRE)

    def _add_box(
        self, along: float, across: float, length: float, width: float, height: float, paint: Array
    ) -> None:
        corners = (np.array([-1, -1, 1, 1]) * length + np.array([-1j, 1j, 1j, -1j]) * width) / 2
        corners = self._road.point(along, across) + corners * self._road.direction(along)
        self._boxes.append((corners, height, paint))

    def _paint(self, random: np.random.Generator) -> Array:
        road = self._road
        columns, rows = self._on_map(road.centre + _MARGIN * (1 + 1j)).max(axis=0)
        ground = np.empty((rows, columns, 3), np.uint8)

        def fill(outline: Array, colour: Array | tuple[int, ...]) -> None:
            cv2.fillPoly(ground, [self._on_map(outline)], list(map(float, colour)), cv2.LINE_AA)

        def strip(start: float, end: float, half_width: float) -> Array:
            along = np.linspace(start, end, int(end - start) + 2)
            return np.concatenate(
                [road.point(along, half_width), road.point(along[::-1], -half_width)]
            )

        end = abs(np.diff(road.centre)).sum()
        cv2.rectangle(ground, (0, 0), (columns, rows), random.normal(_GRASS, 10).tolist(), -1)
        for start in road.bridges:
            fill(strip(start + 2, start + BRIDGE_LENGTH - 2, _MARGIN), _WATER)
        fill(strip(0, end, HALF_WIDTH + 0.1), _LINE)
        for start in road.turn_offs:
            outline = np.array([-3j, 3j, 60 + 3j, 60 - 3j])
            fill(road.point(start) + outline * road.direction(start), _DIRT)
        fill(strip(0, end, HALF_WIDTH - 0.15), np.array(_ASPHALT) * random.uniform(0.8, 1.3))
        for start in road.bridges:
            fill(strip(start, start + BRIDGE_LENGTH, HALF_WIDTH + 0.4), _DECK)
            for along in np.arange(start, start + BRIDGE_LENGTH, 2):
                fill(strip(along, along + 0.1, HALF_WIDTH), np.array(_DECK) * 0.8)
        mottle = random.integers(0, 24, (rows // 6, columns // 6, 1), np.uint8).repeat(3, axis=2)
        return cv2.subtract(ground, cv2.resize(mottle, (columns, rows)))


def _draw_box(picture: Array, corners: Array, height: float, paint: Array) -> None:
    """Draw a box whose corners are given as ahead + i × left of the camera."""
    scale = _FOCAL / np.maximum(corners.real, _NEAREST)
    feet = WIDTH / 2 - corners.imag * scale + 1j * (_HORIZON + _EYE * scale)
    tops = feet - 1j * height * scale
    faces = [(tops, 1.1)]
    for side, shade in enumerate((0.7, 0.9, 0.7, 0.7), start=-1):
        ends = [side, side + 1]
        if (corners[side].conjugate() * corners[side + 1]).imag > 0:  # It faces the camera.
            faces.append((np.concatenate([feet[ends], tops[ends[::-1]]]), shade))
    for outline, shade in faces:
        cv2.fillConvexPoly(picture, _pairs(outline * 16), (paint * shade).tolist(), cv2.LINE_AA, 4)


def _pairs(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1).round().astype(np.int32)
