"""Resource limits on one media file. Each lies well above what benchmarks hold."""

MAX_IMAGE_PIXELS = 150_000_000
MAX_FRAME_PIXELS = 8192 * 8192
# The frames of one clip together, after scaling. Pillow keeps four bytes a pixel.
MAX_CLIP_PIXELS = 600_000_000
# Over all channels: 2 GiB of float32, or 93 minutes of 48 kHz stereo.
MAX_SAMPLES = 2**29
MAX_CHANNELS = 64
MAX_SAMPLE_RATE = 768_000
MAX_HOURS = 12
MAX_PACKETS = 5_000_000
MAX_DECODE_SECONDS = 600
