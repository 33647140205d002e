from dataclasses import replace

import cv2
import numpy as np
import pytest
from wedges import CAMERA, WEDGES, planted, wedge

from ism_perception.annotation import DEPTH, NORMALS, AnnotatedObject
from ism_perception.core.arrays import region
from ism_perception.core.camera import Mounting
from ism_perception.render.fitting import fit_meshes


def degrees_between(first, second):
    return np.degrees(np.arccos(min((np.trace(first.T @ second) - 1) / 2, 1)))


@pytest.mark.parametrize(
    ("mesh", "degrees", "camera"),
    [
        (WEDGES[0], 130, CAMERA),
        (WEDGES[1], -50, replace(CAMERA, mounting=Mounting(height=2.2, pitch=0.15))),
        (WEDGES[2], 80, replace(CAMERA, distortion=(-0.3, 0.1, 0, 0))),
    ],
)
def test_recovers_a_planted_mesh_and_pose(mesh, degrees, camera):
    photo, depth, normals, truth = planted(mesh, degrees, camera=camera, place=(8, 1.5))
    kept, (fit,) = fit_meshes(photo, WEDGES)
    assert (kept, fit.problem, fit.mesh) == (camera, None, mesh.name)
    assert fit.score > 0.96
    assert degrees_between(fit.object.cuboid.rotation, truth.rotation) < 4
    assert np.linalg.norm(fit.object.cuboid.centre - truth.centre) < 0.25
    np.testing.assert_array_equal(np.isfinite(fit.object.channels[DEPTH]), photo.objects[0].mask)
    assert np.nanmean(np.abs(fit.object.channels[DEPTH] / depth - 1)) < 0.03
    assert np.nanmedian((fit.object.channels[NORMALS] * normals).sum(axis=2)) > 0.99


def test_recovers_the_focal_length_of_a_photo_without_a_camera():
    photo, *_ = planted(WEDGES[2], 135, camera=replace(CAMERA, fx=200, fy=200), place=(5.5, 0))
    camera, (fit,) = fit_meshes(replace(photo, frame=replace(photo.frame, camera=None)), WEDGES)
    assert fit.problem is None
    assert camera.fx == pytest.approx(200, rel=0.15)


def test_a_shape_whose_ends_are_alike_gets_depth_but_no_heading_unless_told_which_way_it_faces():
    half = wedge("symmetric", 4.2, 1.5, (0.2, -0.2))
    mesh = replace(
        half,
        vertices=np.vstack([half.vertices, half.vertices * (-1, 1, 1)]),
        faces=np.vstack([half.faces, half.faces + len(half.vertices)]),
    )
    photo, depth, _, truth = planted(mesh, 140)
    _, (fit,) = fit_meshes(photo, [mesh])
    assert fit.object.cuboid.rotation is None
    assert np.nanmean(np.abs(fit.object.channels[DEPTH] / depth - 1)) < 0.03
    _, (told,) = fit_meshes(photo, [mesh], facing={1: True})
    assert degrees_between(told.object.cuboid.rotation, truth.rotation) < 4


def test_a_silhouette_that_two_different_depths_explain_is_left_out():
    photo, *_ = planted(WEDGES[0], 130, camera=replace(CAMERA, fx=3000, fy=3000, cy=500), place=(160, 0))
    _, (fit,) = fit_meshes(photo, WEDGES)
    assert fit.score > 0.92
    assert (fit.problem, fit.object) == ("ambiguous", photo.objects[0])


def test_the_mesh_goes_on_beyond_the_frame():
    photo, _, _, truth = planted(WEDGES[2], 100, place=(8, 2.5))
    assert photo.objects[0].box[0] == 0
    _, (fit,) = fit_meshes(photo, WEDGES)
    assert np.linalg.norm(fit.object.cuboid.centre - truth.centre) < 0.3


def test_poor_fits_and_objects_that_cannot_be_fitted_stay_as_they_are():
    photo, depth, *_ = planted(WEDGES[0], 90)
    cross = cv2.drawMarker(np.zeros((60, 60), np.uint8), (30, 30), 1, cv2.MARKER_TILTED_CROSS, 60, 9) > 0
    ignore = np.zeros((240, 320), bool)
    ignore[region((240, 0, 320, 70))] = True
    expected = {
        AnnotatedObject(box=(10, 10, 70, 70), mask=cross): "poor fit",
        AnnotatedObject(box=(100, 10, 110, 20), mask=np.ones((10, 10), bool)): "too small",
        AnnotatedObject(box=(120, 10, 180, 60), mask=None): "no mask",
        AnnotatedObject(box=(250, 10, 300, 60), mask=np.ones((50, 50), bool)): "hidden",
        replace(photo.objects[0], channels={DEPTH: depth + 1}): "already has depth",
    }
    bare = replace(photo, frame=replace(photo.frame, camera=None), objects=tuple(expected), ignore=ignore)
    camera, fits = fit_meshes(bare, WEDGES)
    assert {fit.object: fit.problem for fit in fits} == expected
    assert camera is None


def test_a_mask_of_two_far_specks_is_left_out():
    photo, *_ = planted(WEDGES[0], 90)
    specks = np.zeros((200, 300), bool)
    specks[0, 0] = specks[-1, -1] = True
    _, (fit,) = fit_meshes(replace(photo, objects=(AnnotatedObject(box=(5, 5, 305, 205), mask=specks),)), WEDGES)
    assert fit.problem is not None


def test_an_object_at_the_rim_of_a_fisheye_is_left_out():
    photo, *_ = planted(WEDGES[0], 90, place=(8, 2.5))
    fisheye = replace(CAMERA, fx=104, fy=104, distortion_model="equidistant", distortion=(0, 0, 0, 0))
    _, (fit,) = fit_meshes(replace(photo, frame=replace(photo.frame, camera=fisheye)), WEDGES)
    assert fit.problem == "too far off axis"
