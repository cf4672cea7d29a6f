"""A browser's side of Web Push, written from RFC 8291 and RFC 8292."""

import base64
import json
import os

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode_base64url(text):
    return base64.urlsafe_b64decode(text + "==")


def load_public_key(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


class PushClient:
    def __init__(self, endpoint):
        self.private_key, self.auth = (
            ec.generate_private_key(ec.SECP256R1()),
            os.urandom(16),
        )
        self.point = self.private_key.public_key().public_bytes(
            Encoding.X962, PublicFormat.UncompressedPoint
        )
        keys = {
            "p256dh": encode_base64url(self.point),
            "auth": encode_base64url(self.auth),
        }
        self.subscription = {"name": "Phone", "endpoint": endpoint, "keys": keys}

    def decrypt_message(self, body):
        salt, sender_point, ciphertext = body[:16], body[21:86], body[86:]
        shared_secret = self.private_key.exchange(
            ec.ECDH(), load_public_key(sender_point)
        )
        info = b"WebPush: info\0" + self.point + sender_point
        material = HKDF(SHA256(), 32, self.auth, info).derive(shared_secret)
        key, nonce = (
            HKDF(SHA256(), size, salt, b"Content-Encoding: %s\0" % name).derive(
                material
            )
            for size, name in ((16, b"aes128gcm"), (12, b"nonce"))
        )
        padded = AESGCM(key).decrypt(nonce, ciphertext, None)
        return json.loads(padded.rstrip(b"\0").removesuffix(b"\2"))


def verify_vapid_header(header, server_key):
    """Return the claims of the Authorization `header`, which `server_key` must sign."""
    token, key = header.removeprefix("vapid t=").split(",k=")
    assert key == server_key
    signed_part, _, signature_text = token.rpartition(".")
    signature = decode_base64url(signature_text)
    load_public_key(decode_base64url(key)).verify(
        encode_dss_signature(
            int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
        ),
        signed_part.encode(),
        ec.ECDSA(SHA256()),
    )
    return json.loads(decode_base64url(signed_part.partition(".")[2]))
