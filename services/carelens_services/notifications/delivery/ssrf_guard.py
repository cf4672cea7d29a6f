"""Prevents webhooks and push messages from reaching the operator's private network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from pydantic import HttpUrl

from carelens.core.errors import InputError
from carelens_services.platform.settings import Settings

# The rest of IPv6 is local, or wraps an IPv4 address that might be.
_PUBLIC_IPV6 = ip_network("2000::/3")


def resolve_host(host: str) -> list[str]:
    address_infos = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in address_infos))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and (
        address not in _PUBLIC_IPV6 or address.sixtofour
    ):
        return False
    return address.is_global and not address.is_multicast


def check_target(
    scheme: str, host_address: str, settings: Settings, field: str = "url"
) -> None:
    address = ip_address(host_address)
    if any(address in network for network in settings.allowed_networks):
        return
    if not is_public(address):
        message = (
            "leads to a private, loopback or link-local address. Whoever runs "
            "Carelens can allow it in CARELENS_WEBHOOK_NETWORKS"
        )
        raise InputError(message, field=field)
    if scheme != "https":
        raise InputError("must start with https://", field=field)


def check_url(url: HttpUrl, settings: Settings, field: str) -> None:
    """Check a literal address now. A host name is resolved and checked at each send."""
    host = (url.host or "").strip("[]")
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        if url.scheme != "https" and not settings.allowed_networks:
            raise InputError("must start with https://", field=field) from None
    else:
        check_target(url.scheme, str(address), settings, field)
