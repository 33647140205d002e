"""Builds the package for both pip and colcon."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "ism_perception"
manifest = ElementTree.parse("package.xml")


def files(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob("*") if path.is_file())


setup(
    name=NAME,
    version=manifest.findtext("version"),
    description="Detections, parts, depth and outlines from one camera, on a CPU",
    license="Apache-2.0 (code); research and evaluation only (the bundled traffic model)",
    python_requires=">=3.12",  # ROS 2 Jazzy and Kilted are built for 3.12.
    # A library has an upper bound if we use its private parts. test/test_layout.py says where.
    install_requires=[
        "av>=17",
        "backports.zstd>=1; python_version < '3.14'",
        "click>=8.1",
        "filelock>=3.13",
        "flask>=3.1",
        "httpcore2!=2.19.0",  # The hub's client uses it. This release fails on a very long HF_HUB_ETAG_TIMEOUT.
        "huggingface-hub>=0.30",
        "jinja2>=3.1",
        "llvmlite>=0.45,<0.51",
        "lz4>=4",
        "matplotlib>=3.6",
        "numba>=0.62,<0.69",
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18,<2",
        "opencv-python-headless>=4.6",
        "pillow>=10.2",
        "pycocotools>=2.0.8",
        "pyyaml>=6",
        "rosbags>=0.11,<0.12",
        "rosbags-image>=0.10.2",
        "safetensors>=0.4",
        "scikit-learn>=1.4",
        "scipy>=1.11",
        "threadpoolctl>=3.1",
        "tqdm>=4.66",
        "trimesh>=4.6",
        "werkzeug>=3.1",
    ],
    extras_require={
        "teach": ["torch>=2.13", "transformers>=5"],
        "test": ["hypothesis", "motmetrics", "psutil", "pytest", "selenium>=4.20", "setuptools>=70.1"],
    },
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["models/*.*", "data/msg/*.msg", "**/*.j2", "web/static/*"]},
    entry_points={"console_scripts": [f"ism = {NAME}.cli.main:main"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch")),
        (f"share/{NAME}/config", files("config")),
        # Unlike entry points, these run the python3 on PATH and not colcon's, so they see an active venv.
        (f"lib/{NAME}", files("scripts/executables")),
    ],
)
