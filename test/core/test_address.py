from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.core.address import Address, as_source, redact
from ism_perception.errors import InputError


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab1@:/#?&= +é%", max_size=8))
def test_any_password_reaches_the_camera_and_never_shows(middle):
    password = f"Q{middle.replace('%', '%Z')}Q"
    address = as_source(f"RTSP://admin:{password}@camera:554/live")
    parts = urlsplit(address.url)
    assert (parts.scheme, parts.hostname, unquote(parts.password), parts.path) == ("rtsp", "camera", password, "/live")
    assert f"{address} {address!r}" == "rtsp://***@camera:554/live rtsp://***@camera:554/live"


@pytest.mark.parametrize(
    "text",
    [
        "http://camera/video.cgi?user=admin&pwd=1234",
        "rtsp://camera/user=admin_password=1234_channel=1_stream=0.sdp",
        "Got unexpected extra argument (rtsp://admin:1234@camera/live)",
        str(Path("rtsp://admin:1234@camera/live")),
        "ftp://admin:1234@camera",
    ],
)
def test_passwords_in_other_places(text):
    assert "1234" not in redact(text) and "camera" in redact(text)


@pytest.mark.parametrize("text", ["admin:1234@camera/live", "rtps://admin:1234@camera/live"])
def test_a_mistyped_address_is_refused_without_its_password(text):
    with pytest.raises(InputError, match=r"^[^1]*camera/live: expected an address"):
        as_source(text)


def test_paths_stay_paths():
    assert [as_source(text) for text in ("a:b.mp4", "http/clip.mp4")] == [Path("a:b.mp4"), Path("http/clip.mp4")]
    assert as_source("/dev/video0").is_device and as_source("http://camera/a@b") == Address("http://camera/a@b")
