import cv2
import numpy as np
import pytest

from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.pictures import crop
from vgatewayd.assist.steering.recording import ANGLE, SPEED
from vgatewayd.assist.steering.training_set import Series, read_steering, read_training_set
from vgatewayd.core.errors import InputError


@pytest.fixture(scope="module")
def steering(recording, recorded_vehicle):
    return read_steering(recording / "drive.log", recorded_vehicle, ANGLE, SPEED)


def training_set(source, steering, fps=None, offset_s=0):
    return read_training_set(source, steering, NetworkDesign(), SteeringGeometry(), fps, offset_s)


def test_the_angle_is_the_papers_formula():
    car = SteeringGeometry(wheelbase=2.5, steering_ratio=16, slip=0.002)
    assert car.degrees(1 / 100, 20) == pytest.approx(np.degrees(0.01 * 2.5 * 16 * 1.8))


def test_a_video_and_its_log_give_back_the_drivers_curvature(recording, steering, moments):
    crops, curvatures = training_set(recording / "drive.avi", steering)
    np.testing.assert_allclose(curvatures, [moment[1] for moment in moments], atol=5e-5)
    assert abs(crops[70] - crop(moments[70][0], NetworkDesign()).astype(int)).mean() < 3


def test_an_offset_pairs_a_picture_with_later_steering(recording, steering, moments):
    curvatures = training_set(recording / "drive.avi", steering, offset_s=2).curvatures
    np.testing.assert_allclose(curvatures, [moment[1] for moment in moments[20:]], atol=5e-5)


@pytest.mark.parametrize("fps", [10, None])
def test_a_folder_is_read_by_number_or_by_time(tmp_path, steering, moments, fps):
    for index, (picture, _, _) in enumerate(moments):
        name = f"bild-é{index}.BMP" if fps else f"{steering.start + index / 10:.1f}.bmp"
        cv2.imwrite(str(tmp_path / name), picture)
    for litter in ("._0.bmp", "Thumbs.db"):
        (tmp_path / litter).write_text("not a picture")
    crops, curvatures = training_set(tmp_path, steering, fps)
    np.testing.assert_array_equal(crops, [crop(moment[0], NetworkDesign()) for moment in moments])
    np.testing.assert_allclose(curvatures, [moment[1] for moment in moments], atol=5e-5)


def test_no_steering_is_made_up_in_a_gap_of_the_log():
    series = Series(np.array([0, 0.2, 5, 5.2]), np.array([0, 2, 4, 6]))
    found = [series.at(time) for time in (-1, 0.1, 2, 5.1, 6)]
    np.testing.assert_allclose(found, [np.nan, 1, np.nan, 5, np.nan])


def test_standing_still_teaches_nothing(recording, steering):
    parked = steering._replace(speed_mps=Series(steering.speed_mps.times, np.zeros(150)))
    with pytest.raises(InputError, match="only 0 pictures"):
        training_set(recording / "drive.avi", parked)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.mp4", "no such file"), ("drive.dbc", "no picture can be read"), (".", "no pictures")],
)
def test_a_source_without_pictures_is_refused(recording, steering, name, cause):
    with pytest.raises(InputError, match=cause):
        training_set(recording / name, steering)


@pytest.mark.parametrize(
    ("speed", "cause"),
    [("Engine.Speed", 'is in "rpm"'), (SPEED[:-1], f'did you mean "{SPEED}"')],
)
def test_a_wrong_signal_is_refused(recording, recorded_vehicle, speed, cause):
    with pytest.raises(InputError, match=cause):
        read_steering(recording / "drive.log", recorded_vehicle, ANGLE, speed)
