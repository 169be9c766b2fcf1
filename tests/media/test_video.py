import http.server
import math
import struct
import threading
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import media
from vtl.errors import VtlError
from vtl.media import containers, sampling
from vtl.media.frame_folder import open_video
from vtl.media.video import Video

ONE, W = 1 << 16, 1 << 30


def shown(path, fps=1, **options):
    video = open_video(str(path), **options)
    return [media.number_on(video.picture(x.frame, 64)) for x in sampling.uniform(video, fps)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.flv", "libx264"), ("a.ts", "libx264"),
        ("a.avi", "libx264"), ("a.mp4", "libx265"), ("a.webm", "libvpx-vp9"), ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"), ("a.mov", "mjpeg"), ("a.wmv", "wmv2"), ("a.h264", "libx264"),
    ],
)  # fmt: skip
def test_each_codec_gives_the_frame_on_show(name, codec):
    media.write_video(name, media.numbered(80), fps=25, codec=codec)
    assert shown(name) == [0, 25, 50, 75]
    assert shown(name, fps=4) == [25 * tick // 4 for tick in range(13)]


@given(
    st.lists(st.integers(20, 1700), min_size=2, max_size=12),
    st.integers(0, 20_000),
    st.sampled_from(["a.mkv", "a.mp4"]),
)
def test_variable_rates_and_late_starts(gaps, first, name):
    times = np.cumsum([0, *gaps]).tolist()
    media.write_video(
        name, media.numbered(len(times)), times=[first + x for x in times], options={"bf": "0"}
    )
    expected = [sum(time <= tick for time in times) - 1 for tick in range(0, times[-1] + 1, 1000)]
    assert shown(name)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("cells", "corner"),
    [
        ((1, 0, 0, 1), (0, 0)), ((0, 1, -1, 0), (0, 1)), ((-1, 0, 0, -1), (1, 1)), ((0, -1, 1, 0), (1, 0)),
        ((-1, 0, 0, 1), (0, 1)), ((1, 0, 0, -1), (1, 0)), ((0, 1, 1, 0), (0, 0)), ((0, -1, -1, 0), (1, 1)),
    ],
)  # fmt: skip
def test_a_corner_marker_is_where_a_player_shows_it(cells, corner):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:12, :32] = 255  # wide, so that a transposition shows too
    a, b, c, d = (ONE * x for x in cells)
    video = Video(media.write_video("a.mp4", [picture] * 2, matrix=[a, b, 0, c, d, 0, 0, 0, W]))
    rows, columns = np.nonzero(
        video.picture(next(sampling.uniform(video, 1)).frame, 32)[..., 1] > 127
    )
    assert (rows.mean() > 16, columns.mean() > 16) == corner
    assert (np.ptp(rows) > np.ptp(columns)) == bool(b)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_truncated_file_gives_what_decodes_and_is_named(name):
    options = {"container_options": {"movflags": "faststart"}} if name == "a.mp4" else {}
    media.write_video(name, media.moving(200), **options, options={"g": "10"})
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    video = Video(name)
    assert 6 <= len(list(sampling.uniform(video, 1))) <= 12
    assert "cut off" in video.damage


def test_a_file_without_a_duration_works():
    media.write_video("a.webm", media.numbered(25), codec="libvpx", container_options={"live": "1"})
    with av.open("a.webm") as container:
        assert container.duration is None
    assert shown("a.webm") == [0, 10, 20]


@pytest.mark.parametrize(
    ("name", "video_start", "sound_start", "sound_seconds"),
    [("a.mkv", 0, 0, 9), ("a.mkv", 20, 20, 4), ("a.flv", 0, 0, 9), ("a.flv", 0, 150, 1)],
    ids=["longer sound", "late start", "longer sound in flv", "late sound"],
)
def test_a_whole_file_is_not_called_damaged(name, video_start, sound_start, sound_seconds):
    seconds = 4 + sound_start - video_start
    with av.open(name, "w", container_options={"max_interleave_delta": "0"}) as container:
        stream = container.add_stream("libx264", 1, width=64, height=48)
        sound = container.add_stream("mp3", 22050, layout="mono")
        for index, picture in enumerate(media.numbered(seconds)):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = video_start + index
            container.mux(stream.encode(frame))
        samples = np.zeros((1, 22050 * sound_seconds), np.float32)
        silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
        silence.sample_rate, silence.pts = 22050, 22050 * sound_start
        container.mux(stream.encode() + sound.encode(silence) + sound.encode())
    video = Video(name)
    assert len(list(sampling.uniform(video, 1))) == seconds
    assert video.damage == ""


def test_colour_matrices_that_ffmpeg_lacks():
    def tagged(matrix):
        options = {"x264-params": f"colormatrix={matrix}"}
        video = Video(media.write_video("a.mp4", media.moving(1), options=options))
        return video.picture(next(sampling.uniform(video, 1)).frame, 32)

    assert np.array_equal(tagged("bt2020c"), tagged("bt2020nc"))
    assert not np.array_equal(tagged("bt2020c"), tagged("smpte170m"))
    with pytest.raises(VtlError, match="colour format is unsupported"):
        tagged("YCgCo")


def write_audio(path, cover):
    with av.open(path, "w") as container:
        audio = container.add_stream("aac", 8000, layout="mono")
        if cover:
            art = container.add_stream("mjpeg", width=64, height=48, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic.value
            container.mux(art.encode(av.VideoFrame.from_ndarray(media.moving(1)[0], "bgr24")))
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(audio.encode(frame) + audio.encode())


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: write_audio("a.mp4", cover=False), "audio or cover art only"),
        (lambda: write_audio("a.mp4", cover=True), "audio or cover art only"),
        (lambda: Path("a.mp4").write_text(""), "empty file"),
        (lambda: Path("a.mp4").write_text("<html>gone</html>"), "not a video"),
        (lambda: Path("a.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n"), "not a video"),
    ],
)
def test_what_is_no_video_is_rejected(make, reason):
    media.write_video("real.mp4", media.moving(3))
    make()
    with pytest.raises(VtlError, match=reason):
        shown("a.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_playlist_opens_no_connection(name):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path(name).write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:{server.server_port}/a.ts\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(VtlError, match="not a video"):
            shown(name)
        server.shutdown()
    assert requests == []


def test_limits_are_refused(monkeypatch):
    media.write_video("long.mkv", media.moving(2), times=[0, 1000 * 3600 * 49])
    with pytest.raises(VtlError, match="limit of 48 hours"):
        shown("long.mkv")
    monkeypatch.setattr(containers, "MAX_FRAME_PIXELS", 1000)
    with pytest.raises(VtlError, match="limit"):
        shown(media.write_video("a.mp4", media.moving(2)))


def keyframe_seconds(path, method="shots"):
    return [x.milliseconds / 1000 for x in sampling.keyframes(Video(path), method)]


def test_each_shot_gets_a_keyframe_and_long_shots_one_every_two_seconds():
    lengths = {"red": 7, "green": 60, "blue": 10}
    pictures = [
        x for name, count in lengths.items() for x in media.tinted(media.COLOURS[name], 0, count)
    ]
    times = keyframe_seconds(media.write_video("a.mp4", pictures))
    assert np.histogram(times, [0, 0.7, 6.7, 7.7])[0].tolist() == [1, 3, 1]


def test_keyframes_come_from_the_picture_unless_asked_otherwise():
    pictures = media.tinted(media.COLOURS["red"], 0, 80)
    sparse, dense = (
        media.write_video(f"{x}.mp4", pictures, options={"g": x}) for x in ("250", "10")
    )
    assert keyframe_seconds(sparse) == keyframe_seconds(dense) == [1, 3, 5, 7]
    assert keyframe_seconds(dense, "iframes") == list(range(8))
    assert keyframe_seconds(sparse, "uniform") == [0, 2, 4, 6]
    assert keyframe_seconds(media.write_video("one.mp4", pictures[:1])) == [0]


@given(st.integers(1, 3000), st.integers(1, 12))
def test_a_cap_on_frames_spreads_them_out(length, count):
    kept = sampling.at_most(range(length), count, int)
    assert len(set(kept)) == min(length, count)
    assert np.diff([0, *kept, length]).max() <= 2 * length / len(kept)


def test_a_broadcast_pause_keeps_time_true_and_is_not_a_still_picture():
    times = [*range(0, 2000, 100), *range(5_000_000, 5_002_000, 100)]
    media.write_video("a.ts", media.numbered(40), times=times, options={"bf": "0"})
    assert [x.milliseconds // 1000 for x in sampling.uniform(Video("a.ts"), 1)][:4] == [
        0,
        1,
        5000,
        5001,
    ]
    assert shown("a.ts")[:4] == shown("a.ts", preprocessing=1)[:4] == [0, 10, 20, 30]


@pytest.mark.parametrize("height", [480, 486])
def test_interlaced_video_is_read(height):
    picture = np.full((height, 720, 3), (0, 0, 255), np.uint8)
    options = {"flags": "+ildct+ilme"}
    video = Video(media.write_video("a.mpg", [picture] * 3, 25, "mpeg2video", options=options))
    (sample,) = sampling.keyframes(video, "shots")
    assert sample.frame.interlaced_frame
    assert video.picture(sample.frame, 8).mean((0, 1)) == pytest.approx([0, 0, 255], abs=4)


def test_a_title_that_is_not_utf_8_does_no_harm():
    path = Path(media.write_video("a.avi", media.numbered(15), codec="mpeg4"))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert shown(path) == [0, 10]


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_time_stays_true_across_a_gap(name):
    times = [*range(0, 2000, 100), *range(20_000, 22_000, 100)]
    media.write_video(name, media.numbered(40), times=times, options={"bf": "0"})
    assert shown(name)[:22] == [0, 10, *[19] * 18, 20, 30]


@pytest.mark.parametrize("form", ["mjpeg", "mpjpeg"])
def test_a_cameras_bare_stream_is_read_whole(form):
    media.write_video("a.mjpg", media.numbered(60), 25, "mjpeg", format=form)
    video = Video("a.mjpg")
    assert (shown("a.mjpg"), len(list(video.every_frame())), video.damage) == ([0, 25, 50], 60, "")


def test_joined_recordings_are_whole_and_a_cut_one_is_not():
    parts = [media.write_video(f"{x}.ts", media.moving(17)) for x in "ab"]
    content = b"".join(Path(x).read_bytes() for x in parts)
    Path("joined.ts").write_bytes(content)
    Path("cut.ts").write_bytes(content[: 188 * 8])
    joined, cut = Video("joined.ts"), Video("cut.ts")
    assert (len(list(joined.every_frame())), joined.damage) == (34, "")
    list(cut.every_frame())
    assert "cut off" in cut.damage


def test_a_long_video_is_refused_from_its_header_unless_that_is_wrong():
    media.write_video("long.mkv", media.moving(50), times=range(0, 50 * 3600_000, 3600_000))
    with pytest.raises(VtlError, match="limit of 48 hours"), Video("long.mkv").open():
        pass
    path = Path(media.write_video("short.mkv", media.numbered(20)))
    path.write_bytes(path.read_bytes().replace(struct.pack(">d", 2000), struct.pack(">d", 2e8)))
    assert Video(str(path)).first_frame()[1] == 2e5
    assert shown(path) == [0, 10]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx265"), ("a.avi", "mpeg4"), ("a.avi", "libx264"), ("a.ts", "libx264"), ("a.flv", "libx264")],
)  # fmt: skip
def test_a_span_gives_the_frames_of_a_plain_decode(name, codec):
    media.write_video(name, media.numbered(100), codec=codec, options={"g": "12"})
    for first in (0, 1, 11, 12, 13, 35, 36, 70):
        assert shown(name, 5, span=(first / 10, first / 10 + 1)) == [*range(first, first + 10, 2)]
    assert shown(name, span=(8.5, math.inf)) == [85, 95]
    with pytest.raises(VtlError, match=r"no frame from 12 s on; it lasts 10\.0 s"):
        shown(name, span=(12, 13))


def test_a_late_span_does_not_decode_all_before_it(monkeypatch):
    video = Video(media.write_video("a.mp4", media.numbered(200), options={"g": "10"}), (18, 19))
    decode, packets = video.decode, []
    monkeypatch.setattr(video, "decode", lambda packet: packets.append(packet) or decode(packet))
    assert len(list(video.every_frame())) == 10
    assert len(packets) < 40


def test_a_folder_of_frames_plays_in_the_order_of_their_numbers():
    for index, picture in enumerate(media.numbered(60)):
        media.write_image(f"v/frame{index + 1}.png", picture)
    assert shown("v") == [0, 25, 50]
    assert shown("v", 2, span=(0.4, 1.5)) == [10, 22, 35]
    assert [x.milliseconds for x in sampling.keyframes(open_video("v"), "uniform")] == [0, 2000]
