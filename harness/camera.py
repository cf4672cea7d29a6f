"""Generated video files and a fake RTSP camera."""

import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle

import cv2

from carelens.engines.camera.frames import Box
from carelens.engines.camera.simulation import MovingPatch, build_scene, simulate_frames

PERSON_BOX = Box(200, 100, 400, 400)
# A moving patch in the upper half of PERSON_BOX, on the left of the image.
HAND_PATCH = MovingPatch(220, 130, velocity_y_px_s=20)


def detect_fixed_person(_image):
    return build_scene(PERSON_BOX)


def write_video(path, images, rate=10, codec="FFV1"):
    is_depth = images[0].ndim == 2
    writer_params = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U] if is_depth else []
    writer = cv2.VideoWriter(
        str(path),
        cv2.CAP_FFMPEG,
        cv2.VideoWriter.fourcc(*codec),
        rate,
        images[0].shape[1::-1],
        [*writer_params, cv2.VIDEOWRITER_PROP_IS_COLOR, int(not is_depth)],
    )
    for image in images:
        writer.write(image)
    writer.release()
    return path


def write_simulated_video(path, *patches, seconds=2, rate=10):
    frames = simulate_frames(*patches, seconds=seconds, frame_rate=rate)
    return write_video(path, [frame.bgr for frame in frames], rate, "mp4v")


class RtspCamera(socketserver.ThreadingTCPServer):
    """Streams an MPEG-4 AVI in a loop at 10 frames/s while `is_streaming` is true."""

    daemon_threads = True

    def __init__(self, video):
        super().__init__(("127.0.0.1", 0), _RtspSession)
        self.url = f"rtsp://admin:hunter2@127.0.0.1:{self.server_address[1]}/room"
        self.is_streaming, self.packets = True, []
        capture = cv2.VideoCapture(
            str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1]
        )
        while (packet := capture.read()[1]) is not None:
            self.packets.append(packet.tobytes())


class _RtspSession(socketserver.StreamRequestHandler):
    SDP = "v=0\r\ns=Room\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 MP4V-ES/90000\r\n"

    def handle(self):
        with suppress(ConnectionError):
            while self.server.is_streaming and (request := self._read_request()):
                body = self.SDP if request.startswith("DESCRIBE") else ""
                is_udp_setup = request.startswith("SETUP") and "/TCP" not in request
                header_lines = [
                    f"RTSP/1.0 {'461 Unsupported' if is_udp_setup else '200 OK'}",
                    re.search(r"CSeq: \d+", request)[0],
                    "Session: 1",
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1",
                    f"Content-Length: {len(body)}",
                ]
                self.wfile.write("\r\n".join([*header_lines, "", body]).encode())
                if request.startswith("PLAY"):
                    self._stream_packets()

    def _read_request(self):
        return b"".join(iter(lambda: self.rfile.readline().strip(), b"")).decode()

    def _stream_packets(self):
        sequence_number = 0
        for frame_index, packet in enumerate(cycle(self.server.packets)):
            if not self.server.is_streaming:
                return
            for start in range(0, len(packet), 1400):
                sequence_number += 1
                marker_and_type = 96 | 128 * (start + 1400 >= len(packet))
                rtp = struct.pack(
                    "!BBHII",
                    128,
                    marker_and_type,
                    sequence_number,
                    frame_index * 9000,
                    1,
                )
                rtp += packet[start : start + 1400]
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(rtp)) + rtp)
            time.sleep(0.1)


@contextmanager
def serve_in_thread(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()
