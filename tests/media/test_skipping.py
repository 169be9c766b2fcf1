from fractions import Fraction

import av
import pytest

from tests.support import media
from vtl.media import sampling, skipping
from vtl.media import video as video_module
from vtl.media.video import Video

H264 = [
    "keyint=30",
    "keyint=250:bframes=8:b-adapt=0",
    "keyint=20:open-gop=1",
    "keyint=1",
    "keyint=24:slices=3:ref=5",
    "keyint=30:interlaced=1",
]
HEVC = [
    "keyint=30:open-gop=0",
    "keyint=20:bframes=7:b-adapt=0",
    "keyint=9:bframes=8:b-adapt=0:ref=6",
    "keyint=24:min-keyint=24:open-gop=0:radl=2:scenecut=0",
    "keyint=37:temporal-layers=2",
    "keyint=37:temporal-layers=3",
    "keyint=30:repeat-headers=1:aud=1",
]
RATES = (Fraction(1), Fraction(3), Fraction(1, 3), Fraction(7, 3))


def encoded(encoder, settings, name="a.mp4"):
    quiet = ":log-level=none" if encoder == "x265" else ""
    options = {f"{encoder}-params": settings + quiet}
    pictures = media.moving(240)
    return Video(
        media.write_video(name, pictures, Fraction(30000, 1001), f"lib{encoder}", options=options)
    )


def sampled(samples):
    return [(x.milliseconds, x.frame.to_ndarray().tobytes()) for x in samples]


def count_decodes(video, monkeypatch):
    decode, decoded = video.decode, []

    def counting(packet):
        frames = decode(packet)
        decoded.extend(frames)
        return frames

    monkeypatch.setattr(video, "decode", counting)
    return decoded


def assert_skipping_equals_a_plain_decode(video):
    for rate in RATES:
        fast, plain = (
            sampled(sampling.on_ticks(frames, rate))
            for frames in (skipping.frames_on_ticks(video, rate), video.every_frame())
        )
        assert fast == plain


@pytest.mark.parametrize(
    ("encoder", "settings"), [("x264", x) for x in H264] + [("x265", x) for x in HEVC]
)
def test_skipping_equals_a_plain_decode(encoder, settings):
    assert_skipping_equals_a_plain_decode(encoded(encoder, settings))


@pytest.mark.parametrize("name", ["a.webm", "a.mp4"])
def test_vp9_skips_the_ends_of_its_groups(name, monkeypatch):
    options = {"g": "50", "keyint_min": "50", "cpu-used": "5", "auto-alt-ref": "1"}
    video = Video(media.write_video(name, media.moving(150), 25, "libvpx-vp9", options=options))
    assert_skipping_equals_a_plain_decode(video)
    decoded = count_decodes(video, monkeypatch)
    assert len(list(sampling.uniform(video, 1))) == 6
    assert len(decoded) == 3 * 26


def test_of_two_video_streams_skipping_takes_the_one_that_a_plain_decode_does():
    with av.open("two.mp4", "w") as container:
        streams = [container.add_stream("libx264", 10, width=x, height=x) for x in (32, 64)]
        for picture in media.moving(40):
            for stream in streams:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        for stream in streams:
            container.mux(stream.encode())
    assert_skipping_equals_a_plain_decode(Video("two.mp4"))


def assert_sampling_equals_a_plain_decode(path, damage=""):
    for rate in RATES:
        plain = sampled(sampling.on_ticks(Video(path).every_frame(), rate))
        video = Video(path)
        assert sampled(sampling.uniform(video, rate)) == plain
        assert video.damage == damage


def test_intra_refresh_equals_a_plain_decode():
    assert_sampling_equals_a_plain_decode(encoded("x264", "keyint=16:intra-refresh=1").path)


def test_a_damaged_picture_is_left_to_a_plain_decode():
    whole = encoded("x264", "keyint=30")
    with av.open(whole.path) as source, av.open("damaged.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        key_frame = [packet for packet in packets if packet.is_keyframe][2]
        half = key_frame.size // 2
        key_frame.update(bytes(key_frame)[:half] + b"\xff" * (key_frame.size - half))
        for packet in packets:
            packet.stream = stream
            copy.mux(packet)
    with pytest.raises(skipping.CannotSkip):
        list(skipping.frames_on_ticks(Video("damaged.mkv"), Fraction(1)))
    assert_sampling_equals_a_plain_decode("damaged.mkv", "damaged or cut off")


def test_pictures_that_only_higher_layers_refer_to_are_not_lost():
    """HEVC calls them non-reference, so FFmpeg skips them. Here the B pictures are so marked."""
    whole = encoded("x265", "keyint=60:open-gop=0:bframes=3:b-adapt=0:b-pyramid=1")
    with av.open(whole.path) as source, av.open("marked.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        latest = -1
        for packet in (x for x in source.demux() if x.size):
            content = bytearray(packet)
            if packet.pts < latest and content[4] == 2:  # a B picture of the type TRAIL_R
                content[4] = 0
                packet.update(content)
            latest, packet.stream = max(latest, packet.pts), stream
            copy.mux(packet)
    with pytest.raises(skipping.CannotSkip):
        list(skipping.frames_on_ticks(Video("marked.mkv"), Fraction(7, 3)))
    assert_sampling_equals_a_plain_decode("marked.mkv")


def test_a_copy_cut_at_an_open_group_equals_a_plain_decode():
    """Its first pictures refer to ones that are gone, and a player never shows them."""
    whole = encoded("x265", HEVC[1])
    with av.open(whole.path) as source, av.open("cut.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        start = next(
            i for i, x in enumerate(packets) if x.is_keyframe and packets[i + 1].pts < x.pts
        )
        for packet in packets[start:]:
            packet.stream = stream
            copy.mux(packet)
    video = Video("cut.mkv")
    plain = sampled(sampling.on_ticks(video.every_frame(), Fraction(3)))
    assert len(plain) > 15
    assert sampled(sampling.uniform(video, 3)) == plain


@pytest.mark.parametrize("encoder", ["x264", "x265"])
def test_skipping_decodes_far_fewer_frames(encoder, monkeypatch):
    video = encoded(encoder, "keyint=50:b-adapt=0")
    decoded = count_decodes(video, monkeypatch)
    assert len(list(sampling.uniform(video, 1))) == 9
    assert len(decoded) < 120


@pytest.mark.parametrize(("encoder", "settings"), [("x264", H264[2]), ("x265", HEVC[1])])
def test_several_threads_decode_the_same_frames(encoder, settings, monkeypatch):
    monkeypatch.setattr(video_module, "_LARGE_FRAME", 0)
    video = encoded(encoder, settings)
    expected = sampled(sampling.on_ticks(video.every_frame(), Fraction(3)))
    video.threads = 3
    assert sampled(sampling.on_ticks(skipping.frames_on_ticks(video, 3), Fraction(3))) == expected
    assert video.decoder.thread_count == 3
