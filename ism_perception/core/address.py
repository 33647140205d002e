"""The address of a stream or a camera, whose password never shows."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ism_perception.errors import InputError

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_URL = re.compile(r"\b(?:(?:rtsps?|https?):/+|[a-z][a-z0-9+]+://)", re.IGNORECASE)
_DEVICE = re.compile(r"/dev/(video|v4l/)")
_LOGIN_WITHOUT_SCHEME = re.compile(r"[^\s/:@]+:\S*@[\w.-]+(:\d+)?(/|$)")
# Cameras take passwords under many names, so only a short number under a harmless name stays.
_SECRET_VALUE = re.compile(
    r"(?:(?<![a-z])(?:channel|stream|subtype|camera|id)=\d{1,3}(?![^&.])|=([^&]*))", re.IGNORECASE
)


def redact(text: str) -> str:
    """The text without the login and the query's values of an address in it.

    >>> redact("rtsp://admin:se@cr/et@10.0.0.7:554/live?channel=1&token=abc")
    'rtsp://***@10.0.0.7:554/live?channel=1&token=***'
    """
    if not (scheme := _URL.search(text)):
        return text
    _, at, rest = text[scheme.end() :].rpartition("@")
    rest = _SECRET_VALUE.sub(lambda found: found[0] if found[1] is None else "=***", rest)
    return text[: scheme.end()] + ("***@" if at else "") + rest


@dataclass(frozen=True, repr=False)
class Address:
    """An RTSP or HTTP address, or a camera's device. Only `url` has the password; `str` and `repr` do not."""

    url: str

    def __repr__(self) -> str:
        return redact(self.url)

    @property
    def is_device(self) -> bool:
        return bool(_DEVICE.match(self.url))


Source = Path | Address


def as_source(given: str | Source) -> Source:
    """What a user's INPUT names. A password may be typed as it is, or with percent signs.

    >>> as_source("rtsp://admin:secret@10.0.0.7/live"), as_source("clip.mp4").name
    (rtsp://***@10.0.0.7/live, 'clip.mp4')
    """
    if isinstance(given, Address):
        return given
    text = str(given).strip()
    if _DEVICE.match(text):
        return Address(text)
    if not (start := _URL.match(text)):
        if _LOGIN_WITHOUT_SCHEME.match(text) and not Path(given).exists():
            raise InputError(f"***@{text.rpartition('@')[2]}: expected an address to start with rtsp:// or http://")
        return Path(given)
    scheme, rest = start[0].partition(":")[0].lower(), text[start.end() :]
    if scheme not in _SCHEMES:
        raise InputError(f"{redact(text)}: expected an address that starts with one of {', '.join(_SCHEMES)}")
    # An @ after HOST/ or HOST:PORT/ belongs to the path.
    login, at, place = ("", "", rest) if re.match(r"[\w.-]+(:\d+)?/", rest) else rest.rpartition("@")
    return Address(f"{scheme}://{quote(re.sub('%(?![0-9A-Fa-f]{2})', '%25', login), safe=':%')}{at}{place}")
