"""What describes a YOLO export: the names of its classes, and the photos of its splits."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ism_perception.data.folders import by_name, find_file, list_files, locate, name_of, split_role
from ism_perception.data.images import IMAGE_SUFFIXES, list_images
from ism_perception.data.text import expecting, file_start, label_text, listing, read_lines, read_names, read_yaml
from ism_perception.errors import InputError

DEPTH = 4
"""How many folders down photos are looked for."""
NAME_LISTS = ("classes.txt", "obj.names", "labels.txt")
_MAX_CLASSES = 100_000
_PHOTO_LIST = re.compile(r"(autosplit_)?(train|val|valid|test)", re.IGNORECASE)


@dataclass(frozen=True)
class Config:
    """An Ultralytics ``data.yaml``, or Darknet's lists."""

    source: Path
    names: dict[int, str] | None = None
    has_keypoints: bool = False
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The paths of each split's folders, lists or photos, as written."""

    def present(self) -> dict[str, list[str]]:
        """The splits of which something exists."""
        root = self.source.parent
        return {key: paths for key, paths in self.splits.items() if any(locate(root, path) for path in paths)}

    def photos(self, entries: list[str]) -> tuple[list[Path], list[InputError]]:
        """The photos of a split, and an error for each entry or listed photo that is missing."""
        root, photos, missing = self.source.parent, [], []
        taken: dict[Path, str] = {}
        for entry in entries:
            path = locate(root, entry)
            if path is None or taken.setdefault(path, entry) != entry:
                missing.append(_missing(self.source, entry))
            elif path.is_dir():
                photos += list_images(path / "images" if (path / "images").is_dir() else path, DEPTH)
            elif path.suffix.lower() in IMAGE_SUFFIXES:
                photos.append(path)
            else:
                lines = read_lines(path)
                named = by_name(list_images(root, DEPTH)) if any(Path(line).name == line for line in lines) else {}
                for line in lines:
                    photo = locate(path.parent, line) or locate(root, line) or find_file(named, line, path)
                    if photo and photo.suffix.lower() in IMAGE_SUFFIXES:
                        photos.append(photo)
                    else:
                        missing.append(_missing(path, line))
        return list(dict.fromkeys(photos)), missing


def read_config(path: Path) -> Config | None:
    """A YAML file, if it has `names` or splits."""
    content = read_yaml(path)
    if not isinstance(content, dict) or not (content.get("names") or content.get("train")):
        return None
    with expecting(path, "`names` as a list or as a mapping from numbers, and splits as paths or lists of paths"):
        names = content.get("names") or {}
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        base, splits = content.get("path") or ".", {}
        for key in ("train", "val", "valid", "validation", "test"):
            if (value := content.get(key)) and value not in ("null", "~", "None"):
                splits[key] = [f"{base}/" + entry for entry in ([value] if isinstance(value, str) else value)]
        return Config(path, {int(k): label_text(name) for k, name in pairs} or None, "kpt_shape" in content, splits)


def may_state_splits(folder: Path) -> bool:
    """Whether a file in the folder could be a YOLO export's. Those of other formats must not be read as such."""
    stated = any(b"train" in file_start(path) for path in list_files(folder, {".yaml", ".yml"}))
    return stated or any(map(_lists_photos, list_files(folder, {".txt"})))


def folder_config(folder: Path) -> Config | None:
    """From the files in this very folder."""
    files = [p for p in list_files(folder, {".yaml", ".yml"}) if "data" in name_of(p) or b"names" in file_start(p)]
    configs = [config for config in map(read_config, files) if config]
    configs = [config for config in configs if config.source.stem in ("data", "dataset")][:1] or configs
    if len(configs) > 1:
        raise InputError(
            f"{folder}: it has the YOLO files {listing(c.source.name for c in configs)}; give the path of one"
        )
    if configs and configs[0].names and configs[0].splits:
        return configs[0]
    lists = [folder / name for name in NAME_LISTS if (folder / name).is_file()]
    splits = {path.name: [path.name] for path in list_files(folder, {".txt"}) if _lists_photos(path)}
    if not (configs or lists or splits):
        return None
    config = configs[0] if configs else Config((lists or [folder / min(splits)])[0])
    names = config.names or (dict(enumerate(read_names(lists[0], _MAX_CLASSES))) if lists else None)
    return Config(config.source, names, config.has_keypoints, config.splits or splits)


def nearest_config(labels: Path, top: Path) -> Config | None:
    """The first with names, from a folder of labels up to `top`, and on to the top of the export that holds it."""
    for folder in (labels, *labels.parents):
        if (config := folder_config(folder)) and config.names:
            return config
        inside = top in folder.parents or folder.name.lower() in ("labels", "images") or split_role(folder.name)
        if not inside and folder.parent.name.lower() != "labels":
            break
    return None


def _lists_photos(path: Path) -> bool:
    if not _PHOTO_LIST.fullmatch(path.stem):
        return False
    return any(Path(line).suffix.lower() in IMAGE_SUFFIXES for line in read_lines(path)[:1])


def _missing(source: Path, reference: str) -> InputError:
    return InputError(
        f"{source}: {reference.removeprefix('./')!r} is not in the data set's folder; "
        "keep this file at the top of the folder that holds the photos"
    )
