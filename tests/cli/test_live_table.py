from types import SimpleNamespace

from daq_service.cli.live_table import channel_rows
from tests.rows import indicators


def test_a_channel_is_not_ok_while_one_of_its_monitors_is_late():
    service = SimpleNamespace(
        rig=SimpleNamespace(channel_kinds=dict.fromkeys("zuv")),
        latest=lambda: [indicators(0, 1.0, channel=name) for name in "zuv"],
        status=lambda: SimpleNamespace(late=[("u+v+w", "diagnostics@1")]),
    )
    assert [line[2] for line in channel_rows(service)] == ["ok", "Cannot tell", "Cannot tell"]
