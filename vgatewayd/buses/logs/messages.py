"""Turns the messages of python-can's log readers into rows."""

import logging

from can import Message

from vgatewayd.buses.logs.batches import LogRow
from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, REMOTE

logging.getLogger("can.io").setLevel(logging.ERROR)


def message_row(message: Message, shift: int = 0) -> LogRow:
    """Its channel is the number in the file, from which python-can has taken `shift`."""
    number = message.channel + shift if isinstance(message.channel, int) else 1
    flags = (
        EXTENDED * message.is_extended_id
        | REMOTE * message.is_remote_frame
        | ERROR * message.is_error_frame
        | FD * message.is_fd
        | BIT_RATE_SWITCH * message.bitrate_switch
    )
    data = bytes(min(message.dlc, 8)) if message.is_remote_frame else bytes(message.data)
    # An error frame's ID here is not one of Linux's error classes.
    can_id = 0 if message.is_error_frame else message.arbitration_id
    return LogRow(message.timestamp, str(number), can_id, flags, data)
