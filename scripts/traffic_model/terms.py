"""The terms and credits that `ism info` shows for the bundled models."""

_EVERYDAY = (
    "Photos of ImageNet, Pascal VOC 2007, Open Images and COCO, of traffic cameras in Manaus (tamaturgo), and of "
    "vehicle_detection_yolov8 (farzad, Roboflow Universe; CC BY 4.0), all model-labelled by DETR and SAM 2.1. "
    "The backbone was tuned from timm's MobileNetV4, with DINOv2 as a teacher. These four models are Apache-2.0."
)
_CAR = (
    " For car: KITTI 2015 (Menze, Geiger) with masks by Abu Alhaija et al., and KITTI object (Geiger, Lenz, Urtasun): "
    "CC BY-NC-SA 3.0. Car segmentation photos (Intelec AI): free use with citation. Car parts (Pasupa et al. 2021) "
    "and BSDS500 (Arbelaez et al.): no terms stated. Car meshes of GSNet (Ke et al.), from ApolloCar3D: "
    "non-commercial. Plates, and which way the street's cars face, are model-labelled."
)
_FREE = "Apache-2.0. It holds none of the photos that it learned from, which keep their own sets' terms."
_RESEARCH = "Research and evaluation only: some of its training data is non-commercial, and some states no terms."

OF_ALL = {"terms": f"car: {_RESEARCH} Each other class: {_FREE}", "credits": _EVERYDAY + _CAR}


def of_class(name: str) -> dict[str, str]:
    return (
        {"terms": _RESEARCH, "credits": _EVERYDAY + _CAR} if name == "car" else {"terms": _FREE, "credits": _EVERYDAY}
    )
