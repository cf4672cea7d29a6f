"""QR codes for a phone to scan."""

import segno


def make_qr_code(text: str) -> str:
    """Return an SVG data URI. Its background is white, so it scans on a dark page."""
    return segno.make(text).svg_data_uri(scale=4, light="#fff")
