"""Drives the interface of `ism teach` as its page does, and stands in for SAM on drawings of flat colour."""

import cv2
import numpy as np

from ism_perception.data.images import read_image


class FloodFill:
    """An `Encoder` whose mask is what has the colour of a click and adjoins it. A box counts as a click in its middle.

    A single click has a second shape: all that adjoins it and has any of the `colours`.
    """

    def __init__(self, colours=()):
        self.colours = colours

    def masks(self, picture, prompt):
        image, clicks = read_image(picture).astype(int), list(prompt.clicks)
        if box := prompt.box:
            clicks.insert(0, ((box[0] + box[2]) // 2, (box[1] + box[3]) // 2, True))

        def piece(x, y, colours):
            alike = np.any([abs(image - colour).max(axis=2) < 8 for colour in (image[y, x], *colours)], axis=0)
            pieces = cv2.connectedComponents(alike.view(np.uint8))[1]
            return pieces == pieces[y, x]

        mask = np.zeros(image.shape[:2], bool)
        for x, y, on_mask in clicks:
            mask[piece(x, y, ())] = on_mask
        return [mask, piece(*clicks[0][:2], self.colours)] if len(clicks) == 1 and not box else [mask]

    def prepare(self, pictures):
        self.prepared = pictures

    def ready(self, picture):
        return True

    def close(self):
        pass


class User:
    """Stays on the frame and the mark of the last answer, which is `state`."""

    def __init__(self, app):
        self.client = app.test_client()
        self.state = self.client.get("/api/state").json

    def open(self, name):
        (frame,) = (frame["id"] for frame in self.state["frames"] if frame["name"] == name)
        self.state = self.client.get("/api/state", query_string={"frame": frame}).json

    def _post(self, action, details):
        place = {"frame": self.state["frame"]["id"], "mark": self.state["selected"]}
        return self.client.post(f"/api/{action}", json=place | details)

    def do(self, action, **details):
        response = self._post(action, details)
        assert response.status_code == 200, response.text
        self.state = response.json

    def refusal(self, action, **details):
        response = self._post(action, details)
        assert response.status_code == 400
        return response.json["error"]

    @property
    def selected(self):
        (mark,) = (mark for mark in self.state["frame"]["marks"] if mark["id"] == self.state["selected"])
        return mark
