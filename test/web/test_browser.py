"""The real command, with SAM and training, from a headless Chromium."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from ism_perception import Model
from ism_perception.annotate import sam
from ism_perception.core.arrays import box_ious
from ism_perception.data.datasets import open_dataset
from ism_perception.render.traffic import street

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(
    not (sam.installed() and shutil.which("chromium") and shutil.which("chromedriver")),
    reason="needs the extra `teach`, chromium and chromedriver",
)

NAME = "<b>car</b>"
PATIENCE = 600
"""Seconds. A first run downloads SAM and compiles kernels."""


@contextmanager
def teaching(*arguments):
    """Yields the process of `ism teach` and its address."""
    command = [sys.executable, "-c", "from ism_perception.cli.main import main; main()", "teach", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


class Page:
    def __init__(self, size=(1366, 768)):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = (
            "headless disable-gpu disable-quic disable-background-networking disable-component-update no-proxy-server"
        )
        for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.add_argument("--window-size={},{}".format(*size))
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))

    def __getitem__(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        return self.driver.execute_script("return document.querySelector(arguments[0]).innerText", selector)

    def wait(self, condition=lambda: True):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, PATIENCE, 0.3).until(
            lambda _: self["#strip img"] and not self[".busy"] and condition()
        )

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.wait()

    def point(self, first, last=None, shift=False):
        """Click on a pixel of the frame, or drag from one to another."""
        script = "return new DOMPoint(...arguments).matrixTransform(stage.getScreenCTM()).toJSON()"
        actions = webdriver.ActionChains(self.driver, duration=0)
        if shift:
            actions.key_down(webdriver.Keys.SHIFT)
        for (x, y), button in ((first, actions.click_and_hold), (last or first, actions.release)):
            screen = self.driver.execute_script(script, x + 0.5, y + 0.5)
            actions.w3c_actions.pointer_action.move_to_location(round(screen["x"]), round(screen["y"]))
            actions.w3c_actions.key_action.pause()
            button()
        actions.key_up(webdriver.Keys.SHIFT).perform()
        self.wait()

    @property
    def frame(self):
        return self.text("#frame-name").split()[-1]


def inside(item):
    """The pixel of an object that is furthest from its edge."""
    depth = cv2.distanceTransform(np.pad(item.mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    y, x = divmod(int(depth.argmax()), depth.shape[1])
    return item.box[0] + x - 1, item.box[1] + y - 1


def test_click_correct_reload_train_and_accept(tmp_path):
    (tmp_path / "photos").mkdir()
    truths = {truth.frame.name: truth for truth in street(3, size=(384, 240), fps=4)}
    for name, truth in truths.items():
        cv2.imwrite(str(tmp_path / "photos" / f"{name}.png"), truth.frame.image)
    folder, page = tmp_path / "my set", Page()

    def cars():
        return sorted(truths[page.frame].objects, key=lambda item: -item.mask.sum())[:2]

    with page.driver, teaching(tmp_path / "photos", "--out", folder, "--port", 0, "--effort", 0.05) as (process, url):
        page.driver.get(url)
        page.wait()
        page.press(NAME, webdriver.Keys.ENTER)
        car, other = cars()
        page.point(inside(other))
        page.point(inside(car), shift=True)
        (joined,) = open_dataset(folder)[0].objects
        assert joined.mask[inside(car)[1] - joined.box[1], inside(car)[0] - joined.box[0]]
        assert len(page["#captions circle"]) == 2

        page.driver.refresh()
        page.wait()
        assert (len(page["#marks .object.selected"]), len(page["#captions circle"])) == (1, 2)
        assert page.text("#names button") == f"{NAME} · 1"
        assert not page["#names b"]
        for _ in range(2):
            page["#undo"][0].click()
            page.wait()
        assert not page["#marks path"]

        for _ in range(2):
            for car in cars():
                page.point(car.box[:2], car.box[2:])
            page.press(webdriver.Keys.ARROW_RIGHT)
        for photo in open_dataset(folder):
            drawn, true = ([item.box for item in each.objects] for each in (photo, truths[photo.frame.name]))
            assert box_ious(np.array(drawn), np.array(true)).max(axis=1) == pytest.approx([1, 1], abs=0.2)

        page["#train"][0].click()
        page.wait(lambda: page["#progress:not([hidden])"])
        page.wait(lambda: page["#progress[hidden]"])
        page.wait()
        assert page["#marks .proposal.selected"], page.text("aside")
        assert Model.load(folder / "model.ism").class_names == (NAME,)
        assert f"'model:={folder / 'model.ism'}'" in page.text("#launch")
        frame = page.frame
        page.press("a")
        records = json.loads((folder / "objects" / f"{frame}.json").read_text())["objects"]
        assert [record["labeller"] for record in records].count("the taught model") == 1
        assert page.text("#names button") == f"{NAME} · 5"
        assert not page.driver.get_log("browser")

        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
