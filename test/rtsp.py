"""A real RTSP server on loopback: GStreamer's, in the system's Python, which has its bindings."""

import subprocess
import sys
from urllib.parse import quote

USER, PASSWORD = "admin", "s3cr@t#Word"
_SYSTEM_PYTHON = "/usr/bin/python3"


class RtspServer:
    """Plays an H.264 MP4 in real time, from its start for each connection. `stop` kills it, as a power cut would."""

    def __init__(self, video):
        self._video, self._port, self.process = video, 0, None

    @property
    def address(self):
        return f"rtsp://{USER}:{quote(PASSWORD)}@127.0.0.1:{self._port}/road"

    def start(self):
        import pytest

        command = [_SYSTEM_PYTHON, "-I", __file__, str(self._video), str(self._port)]
        try:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})
        except FileNotFoundError:
            pytest.skip(f"the RTSP server needs {_SYSTEM_PYTHON}")
        self._port = int(self.process.stdout.readline())
        if not self._port:
            self.stop()
            pytest.skip("the RTSP server needs the GStreamer packages that .ci/run installs")

    def stop(self):
        with self.process:
            self.process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def serve(video, port):
    try:
        import gi

        gi.require_version("Gst", "1.0")
        gi.require_version("GstRtspServer", "1.0")
        from gi.repository import GLib, Gst
        from gi.repository import GstRtspServer as Rtsp
    except (ImportError, ValueError):
        return print(0)
    Gst.init(None)
    if not all(map(Gst.ElementFactory.find, ("qtdemux", "h264parse", "rtph264pay"))):
        return print(0)
    factory = Rtsp.RTSPMediaFactory()
    factory.set_launch(
        f'( filesrc location="{video}" ! qtdemux ! h264parse ! rtph264pay name=pay0 config-interval=-1 )'
    )
    permissions, token, auth = Rtsp.RTSPPermissions(), Rtsp.RTSPToken(), Rtsp.RTSPAuth()
    for right in ("access", "construct"):
        permissions.add_permission_for_role("user", f"media.factory.{right}", True)
    factory.set_permissions(permissions)
    token.set_string("media.factory.role", "user")
    auth.add_basic(Rtsp.RTSPAuth.make_basic(USER, PASSWORD), token)
    server = Rtsp.RTSPServer(address="127.0.0.1", service=port)
    server.set_auth(auth)
    server.get_mount_points().add_factory("/road", factory)
    server.attach(None)
    loop = GLib.MainLoop()
    GLib.io_add_watch(0, GLib.PRIORITY_DEFAULT, GLib.IO_HUP, lambda *_: loop.quit())  # The test has died.
    print(server.get_bound_port(), flush=True)
    return loop.run()


if __name__ == "__main__":
    serve(*sys.argv[1:])
