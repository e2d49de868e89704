"""Asks the kernel for a CAN controller's mode, by rtnetlink(7)."""

import socket
import struct

RTM_NEWLINK, RTM_GETLINK, NLM_F_REQUEST = 16, 18, 1
IFLA_LINKINFO, IFLA_INFO_DATA, IFLA_CAN_CTRLMODE = 18, 2, 5
NLA_TYPE_MASK = 0x3FFF
CAN_CTRLMODE_LISTENONLY = 0x02
MAX_REPLY = 65_536

_LINK = struct.Struct("=IHH8x4xi8x")  # struct nlmsghdr, then struct ifinfomsg
_ATTRIBUTE = struct.Struct("=HH")
_CTRLMODE = struct.Struct("=4xI")


def is_listen_only(channel: str) -> bool:
    """False for an interface with no controller, such as vcan."""
    request = _LINK.pack(_LINK.size, RTM_GETLINK, NLM_F_REQUEST, socket.if_nametoindex(channel))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(request)
        reply = kernel.recv(MAX_REPLY)
    value = reply[_LINK.size :] if _LINK.unpack_from(reply)[1] == RTM_NEWLINK else b""
    for kind in IFLA_LINKINFO, IFLA_INFO_DATA, IFLA_CAN_CTRLMODE:
        value = _attribute(value, kind)
    return bool(value and _CTRLMODE.unpack(value)[0] & CAN_CTRLMODE_LISTENONLY)


def _attribute(attributes: bytes, wanted: int) -> bytes:
    while attributes:
        size, kind = _ATTRIBUTE.unpack_from(attributes)
        if kind & NLA_TYPE_MASK == wanted:
            return attributes[_ATTRIBUTE.size : size]
        attributes = attributes[size + 3 & ~3 :]
    return b""
