"""The service with PostgreSQL stopped at its start, and frozen at its end."""

import pytest

from daq_service import Client
from daq_service.errors import OperationError
from daq_service.recording.annotations import AlarmChange
from daq_service.recording.records import RunHeader
from daq_service.store.database import Store
from tests.harness import wait_for
from tests.postgres import Postgres
from tests.rows import ask, row
from tests.system.rigs import processes, runs, started, write_rig


def test_it_records_alarms_catches_up_and_ends(tmp_path):
    with Postgres() as server:
        url, data = server.new_database(), tmp_path / "data"
        with Store(url) as store:
            earlier = AlarmChange(1, "id", "healthy", "error", "old", "raised", "alarm", "failed")
            store.write_records("healthy", [RunHeader("healthy", "schedule", "small", 0), earlier])
            healthy = {"run_id": "healthy", "kind": "indicators", "indicators": {"rms_g": 1.0}}
            store.write([row(second, **healthy) for second in range(5)])
        server.stop()
        rig = write_rig(tmp_path, database=url, alarms={"baseline": ["healthy"]})
        with started("serve", rig) as service:
            client = Client(processes(data)["url"], data=data)

            def holding():
                alarms = client.status()["alarms"]
                return {each["raised"]["rule"] for each in alarms if not each["cleared"]}

            wait_for(lambda: holding() >= {"database", "baseline"}, "the alarms")
            (run,) = runs(data)
            wait_for(lambda: run.extent("chassis")[1] > 51_200, "samples")
            server.start()
            wait_for(lambda: holding() & {"database", "baseline", "error"} == {"error"}, "recovery")
            with Store(url) as store:
                first = f"SELECT 1 FROM estimates WHERE run_id = '{run.name}' AND first_sample = 0"
                wait_for(lambda: len(ask(store, first)) == 2, "the first window's rows")

            server.freeze()
            with pytest.raises(OperationError, match="database"):
                client.runs()
            wait_for(lambda: "database" in holding(), "the alarm", 20)
            service.terminate()
            output = service.communicate(timeout=45)[0]
            assert (service.returncode, "Traceback" in output) == (0, False), output
