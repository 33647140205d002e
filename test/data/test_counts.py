import csv
import re

import cv2
import numpy as np
import pytest

from ism_perception import InputError
from ism_perception.data.counts.folder import count_folder
from ism_perception.data.counts.summary import Summary
from ism_perception.tracking.counting import Crossing, Visit
from ism_perception.tracking.zones import Zones

ZONES = Zones({"gate": np.array([(0, 100), (200, 100)])}, {"queue": np.array([(0, 0), (50, 0), (0, 50)])})
PLATE = np.full((12, 60, 3), 200, np.uint8)
NOON = 1_700_000_100 // 900 * 900


def crossing(time, **fields):
    usual = {"track": 1, "class_name": "car", "line": "gate", "direction": "down", "speed": 10.0, "plate": None}
    return Crossing(time=time, **usual | fields)


def run(out, events, stamps=(0.0, 1.0), recording=None, zones=ZONES, overwrite=False):
    with count_folder(out, zones, recording=recording, overwrite=overwrite, facts={"Input": "<i>road"}) as folder:
        for stamp in stamps:
            folder.add_frame(float(stamp), {"queue": 2 * (stamp % 60 < 15)})
        for event in events:
            folder.add_event(event)
    with (out / "crossings.csv").open(newline="") as file:
        return list(csv.reader(file))


def cells(out, table):
    page = re.search(f'<table id="{table}">.*?<tbody>(.*?)</tbody>', (out / "report.html").read_text(), re.DOTALL)[1]
    return [re.sub("<[^>]*>", " ", row).split() for row in page.split("</tr>")[:-1]]


def test_a_recordings_rows_are_in_order_and_a_vehicle_has_one_plate_file(tmp_path):
    events = crossing(2.5, plate=PLATE), crossing(0.25, track=2, speed=None), crossing(3.0, line="exit", plate=PLATE)
    assert run(tmp_path, events, recording=tmp_path / "road.mp4") == [
        ["time", "track", "class", "line", "direction", "speed_kmh", "plate"],
        ["0.25", "2", "car", "gate", "down", "", ""],
        ["2.5", "1", "car", "gate", "down", "36.0", "plates/2-1.png"],
        ["3.0", "1", "car", "exit", "down", "36.0", "plates/2-1.png"],
    ]
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "plates/2-1.png")), PLATE)


def test_the_report_sums_by_interval_line_and_class_and_shows_gaps(tmp_path):
    events = [crossing(NOON + 10.0 * k, speed=(31 + k) / 3.6, class_name="car" if k % 4 else "bus") for k in range(20)]
    events += [Visit(time=NOON + 1.0, track=k, class_name="car", area="queue", dwell=k + 1.0) for k in range(5)]
    run(tmp_path, events, [NOON + k for k in (*range(601), *range(750, 1201))])
    assert cells(tmp_path, "lines") == [["gate", "down", "15", "5", "20", "69"], ["gate", "up", "0", "0", "0", "0"]]
    intervals = [row[2:] for row in cells(tmp_path, "intervals")]
    assert intervals[:2] == [["100%", "6", "4", "2", "6"], ["100%", "6", "5", "1", "6"]]
    assert [row[0] for row in intervals[9:12]] == ["100%", "50%", "100%"]
    assert cells(tmp_path, "areas") == [["queue", "24%", "0.5", "2", "5", "3", "s", "5", "s", "5", "s"]]
    assert [row[-2:] for row in cells(tmp_path, "gaps")] == [["2.5", "min"]]
    speeds = Summary(tmp_path, ZONES).speeds["gate", "down"]
    assert (speeds.mean, speeds.percentile(85)) == (40.5, 47)


def test_names_stay_text_in_a_spreadsheet_and_in_the_page(tmp_path):
    name = "=1+1<script>"
    assert run(tmp_path, [crossing(0.5, line=name)], zones=Zones({name: ZONES.lines["gate"]}))[1][3] == f"'{name}"
    assert cells(tmp_path, "lines")[0][:3] == ["=1+1&lt;script&gt;", "down", "1"]
    assert not re.search("<script>|<i>road", (tmp_path / "report.html").read_text())


def test_rows_are_on_disk_at_once_and_live_counts_go_on_after_a_power_cut(tmp_path, caplog):
    with count_folder(tmp_path, ZONES, recording=None, facts={}) as folder:
        folder.add_frame(0.0, {})
        folder.add_event(crossing(0.5, plate=PLATE))
        written = (tmp_path / "crossings.csv").read_text()
    (tmp_path / "crossings.csv").write_text(written + "0.7,2,c")
    rows = run(tmp_path, [crossing(0.5, plate=PLATE.copy())])
    assert [row[-1] for row in rows[1:]] == ["plates/0-1.png", "c", "plates/0-1-2.png"]
    assert cells(tmp_path, "lines")[0][:3] == ["gate", "down", "2"]
    assert "left out of the report: 3" in caplog.text


def test_a_rerun_replaces_only_the_unchanged_counts_of_the_same_recording(tmp_path):
    road, out = tmp_path / "road.mp4", tmp_path / "out"
    run(out, [crossing(0.5, plate=PLATE)], recording=road)
    (out / "plates" / "mine.png").write_text("kept")
    assert len(run(out, [], stamps=(), recording=road)) == 2
    assert len(run(out, [], recording=road)) == 1
    for other in tmp_path / "other.mp4", None:
        with pytest.raises(InputError, match="from another input"):
            run(out, [], recording=other)
    (out / "crossings.csv").write_text("edited")
    with pytest.raises(InputError, match="were changed"):
        run(out, [], recording=road)
    assert len(run(out, [crossing(0.5)], recording=road, overwrite=True)) == 2
    assert [file.name for file in (out / "plates").iterdir()] == ["mine.png"]
