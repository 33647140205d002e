import numpy as np
import pytest
import trimesh
from wedges import WEDGES, save

from ism_perception.errors import InputError
from ism_perception.render.meshes import SUFFIXES, Mesh, read_meshes


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".OBJ"])
def test_meshes_of_any_format_and_unit_keep_their_shapes_and_relative_sizes(tmp_path, suffix):
    for number, mesh in enumerate(WEDGES):
        save(mesh, tmp_path / f"{number} café{suffix}", scale=1000)
    (tmp_path / f"._0{suffix}").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("three wedges")
    for mesh, truth in zip(read_meshes(tmp_path, length=4.2), WEDGES, strict=True):
        np.testing.assert_allclose(
            np.unique(mesh.vertices.round(3), axis=0), np.unique(truth.vertices.round(3), axis=0)
        )


def test_other_axes_are_turned_and_never_mirrored(tmp_path):
    corner = np.array([[0, 0, 0], [4, 0, 0], [0, 2, 0], [0, 0, 1.0]])
    trimesh.convex.convex_hull(corner).export(tmp_path / "corner.obj")
    (mesh,) = read_meshes(tmp_path, length=2, up="-z", forward="+y")
    np.testing.assert_allclose(mesh.size, (2, 4, 1))
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(8 / 6)


def test_an_obj_file_as_an_editor_saves_it_gives_the_same_mesh(tmp_path):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 2\nf 1 2 3\nf 1 2 4\nf 2 3 4\n"
    (tmp_path / "a.obj").write_bytes(text.encode())
    (tmp_path / "b.obj").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "c.obj").write_bytes(("# modèle\nmtllib gone.mtl\n" + text).encode("cp1252"))
    clean, *others = read_meshes(tmp_path, length=2)
    for mesh in others:
        np.testing.assert_array_equal(mesh.vertices[mesh.faces], clean.vertices[clean.faces])


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\x00\x13junk", b"v 0 0 0\nv 1 1 1\n", b"v 0 0 0\nf 1 2 9\n", b"v 0 0 0\nv 1 1 nan\nv 1 0 1\nf 1 2 3\n"],
)
def test_a_damaged_mesh_is_refused_by_name(tmp_path, content):
    (tmp_path / "broken.obj").write_bytes(content)
    with pytest.raises(InputError, match=r"broken\.obj: expected"):
        read_meshes(tmp_path, length=4)


def test_mistaken_folders_units_and_axes_are_named(tmp_path):
    with pytest.raises(InputError, match="found 0"):
        read_meshes(tmp_path, length=4)
    with pytest.raises(InputError, match="expected a folder"):
        read_meshes(tmp_path / "gone", length=4)
    with pytest.raises(InputError, match="different axes"):
        read_meshes(tmp_path, length=4, up="-z")
    for mesh, scale in zip(WEDGES, (1, 100, 1), strict=True):
        save(mesh, tmp_path / f"{mesh.name}.stl", scale)
    with pytest.raises(InputError, match=r"van\.stl.*one unit"):
        read_meshes(tmp_path, length=4)


def test_a_detailed_mesh_has_a_coarse_one_of_the_same_size():
    ball = trimesh.creation.icosphere(6)
    mesh = Mesh("ball", np.array(ball.vertices), np.array(ball.faces, np.int32))
    assert len(mesh.coarse.faces) < len(mesh.faces) / 3
    np.testing.assert_allclose(mesh.coarse.size, mesh.size, rtol=0.01)
